#include <windows.h>
#include "grid.h"

static const int constant[1024] __attribute__((aligned(4096))) = {5};
static int variable[1024] __attribute__((aligned(4096))) = {6};
#define FIRST(array) (*(volatile int *)(array))

EXPORT int change(int x, int how) {
    DWORD old = 0;
    switch (how) {
    case 1: VirtualProtect((void *)constant, 4, PAGE_READWRITE, &old); /* falls through */
    case 2: FIRST(constant) += x; return 100 * old + FIRST(constant);
    case 3: VirtualProtect(variable, 4, PAGE_READONLY, &old); /* falls through */
    case 4: return FIRST(variable) += x;
    case 5: {
        unsigned char *code = HeapAlloc(GetProcessHeap(), 0, 6);
        code[0] = 0xB8, *(int *)(code + 1) = x, code[5] = 0xC3; /* returns x */
        VirtualProtect(code, 6, PAGE_EXECUTE_READWRITE, &old);
        FlushInstructionCache(GetCurrentProcess(), code, 6);
        return ((int (*)(void))code)();
    }
    case 6: {
        char *pages = VirtualAlloc(NULL, x * 8192, MEM_COMMIT, PAGE_READWRITE);
        for (int i = 0; i < x; i++) VirtualProtect(pages + i * 8192, 1, PAGE_READONLY, &old);
        return old;
    }
    case 7: return VirtualProtect(variable, 4, PAGE_NOACCESS, &old);
    }
    return FIRST(constant);
}

TERRAIN(change(x, y))
