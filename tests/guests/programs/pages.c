/* Free, reserved and committed pages. Addresses are shown from the start of an allocation. */
#include <stdlib.h>

#include "show.h"

enum { PAGE = 0x1000, STEP = 0x10000, BOTH = MEM_RESERVE | MEM_COMMIT, RW = PAGE_READWRITE };

static char *base;
static DWORD old;

static int from_base(void *address) { return address ? (char *)address - base : -1; }
#define ALLOC(at, size, kind, rights) FAILS(from_base(VirtualAlloc(base + (at), size, kind, rights)))

static void show_pages(int size) {
    MEMORY_BASIC_INFORMATION page;
    for (char *at = base; at < base + size; at += page.RegionSize) {
        VirtualQuery(at + 5, &page, sizeof page);
        printf("  %x: state %lx", from_base(page.BaseAddress), page.State);
        if (page.State != MEM_FREE)
            printf(" of %x (%lx), %lx bytes, rights %lx, type %lx", from_base(page.AllocationBase),
                   page.AllocationProtect, page.RegionSize, page.Protect, page.Type);
        putchar('\n');
    }
}

static void life(void) {
    base = VirtualAlloc(NULL, 4 * STEP + 1, MEM_RESERVE, PAGE_NOACCESS);
    SHOW((UINT_PTR)base % STEP), show_pages(4 * STEP);
    ALLOC(PAGE + 9, PAGE, MEM_COMMIT, RW), ALLOC(3 * PAGE, 1, MEM_COMMIT, RW), show_pages(STEP);
    memset(base + PAGE, 7, 3 * PAGE);
    ALLOC(0, 2 * PAGE, MEM_COMMIT, RW), SHOW(base[0]), SHOW(base[PAGE]);
    FAILS(VirtualFree(base + 2 * PAGE - 1, 2, MEM_DECOMMIT)), show_pages(STEP);
    SHOW(IsBadReadPtr(base, PAGE)), SHOW(IsBadReadPtr(base, PAGE + 1)), SHOW(IsBadReadPtr(0, 0));
    SHOW(IsBadWritePtr(base, 1)), SHOW(IsBadWritePtr("constant", 1)), SHOW(IsBadReadPtr(0, 1));
    ALLOC(0, STEP, MEM_COMMIT, RW), SHOW(base[PAGE]), SHOW(base[2 * PAGE]), SHOW(base[3 * PAGE]);
    ALLOC(PAGE, PAGE, MEM_RESET, RW);
    FAILS(VirtualFree(base, 0, MEM_DECOMMIT)), SHOW(IsBadReadPtr(base + STEP - 1, 1));
    ALLOC(3 * PAGE, 1, MEM_COMMIT, RW), SHOW(base[3 * PAGE]);
    base[3 * PAGE] = 9;
    FAILS(VirtualFree(base, 0, MEM_RELEASE)), show_pages(1);
    ALLOC(PAGE + 1, 3 * PAGE, BOTH, RW), SHOW(base[3 * PAGE]);
    ALLOC(STEP, STEP, BOTH, RW), show_pages(2 * STEP);
}

static void mistakes(void) {
    ALLOC(0, 1, MEM_RESERVE, RW), ALLOC(8 * PAGE, 1, MEM_RESERVE, RW);
    ALLOC(8 * PAGE, 1, MEM_COMMIT, RW), ALLOC(2 * STEP - 1, 2, MEM_COMMIT, RW);
    ALLOC(0, 0, MEM_COMMIT, RW), ALLOC(0, 1, 0, RW), ALLOC(0, 1, MEM_COMMIT, 3);
    ALLOC(0, 1, MEM_COMMIT, PAGE_WRITECOPY);
    FAILS(VirtualAlloc(malloc(1), 1, BOTH, RW)), FAILS(VirtualAlloc(&old, 1, MEM_RESERVE, RW));
    FAILS(VirtualAlloc(NULL, 0x7FF00000, MEM_RESERVE, RW));
    FAILS(VirtualFree(base, 1, MEM_RELEASE)), FAILS(VirtualFree(base + PAGE, 0, MEM_RELEASE));
    FAILS(VirtualFree(base + PAGE, 0, MEM_DECOMMIT)), FAILS(VirtualFree(base, STEP, MEM_DECOMMIT));
    FAILS(VirtualFree(base, 0, MEM_RELEASE | MEM_DECOMMIT)), FAILS(VirtualFree(0, 0, MEM_RELEASE));
    FAILS(VirtualFree(base + 2 * STEP, 0, MEM_RELEASE));
    SHOW(VirtualFree(base + PAGE, 1, MEM_DECOMMIT));
    FAILS(VirtualProtect(base, 2 * PAGE, RW, &old));
    FAILS(VirtualProtect(base + 2 * STEP, 1, RW, &old));
    FAILS(VirtualProtect(base + 2 * STEP - 1, 2, RW, &old));
    FAILS(VirtualProtect(base, 1, RW | PAGE_NOCACHE, NULL));
    FAILS(VirtualProtect(base, 1, RW, &old)), SHOW(old), show_pages(2 * STEP);
}

EXPORT int main(void) {
    life();
    mistakes();
    return 0;
}
