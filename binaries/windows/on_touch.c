/* For 64-bit Windows hosts: gives reserved addresses their memory when they are first touched.
 * tgen/emulator/memory/host.py says why, and fills in the ranges. */
#define IMPORT __declspec(dllimport)
#define EXPORT __declspec(dllexport)

typedef unsigned long long Address;

typedef struct {
    unsigned code, flags;
    void *cause, *instruction;
    unsigned count;
    Address access, address;
} Record;

IMPORT void *AddVectoredExceptionHandler(unsigned is_first, int (*handler)(Record **));
IMPORT unsigned RemoveVectoredExceptionHandler(void *handle);
IMPORT void *VirtualAlloc(Address start, Address size, unsigned type, unsigned rights);
IMPORT int VirtualProtect(Address start, Address size, unsigned rights, unsigned *old);

enum { EXECUTE = 8, MEM_COMMIT = 0x1000, PAGE_READWRITE = 4, STEP = 1 << 20, RANGES = 4096 };
enum { CONTINUE_EXECUTION = -1, CONTINUE_SEARCH };
static const unsigned ACCESS_VIOLATION = 0xC0000005;

/* A range is its first page's number, and above that its count of pages. One store changes both,
 * so another thread's fault never sees half of a change. */
enum { PAGE_BITS = 12, COUNT_SHIFT = 40 };
EXPORT volatile Address ranges[RANGES];

static int on_exception(Record **pointers) {
    const Record *record = *pointers;
    if (record->code != ACCESS_VIOLATION || record->access == EXECUTE) return CONTINUE_SEARCH;
    for (int index = 0; index < RANGES; index++) {
        Address range = ranges[index], size = range >> COUNT_SHIFT << PAGE_BITS;
        Address start = (range & ((1ULL << COUNT_SHIFT) - 1)) << PAGE_BITS;
        if (record->address - start >= size) continue;
        Address offset = (record->address - start) & -STEP;
        size = size - offset < STEP ? size - offset : STEP;
        unsigned old;
        return VirtualAlloc(start + offset, size, MEM_COMMIT, PAGE_READWRITE) &&
                       VirtualProtect(start + offset, size, PAGE_READWRITE, &old)
                   ? CONTINUE_EXECUTION
                   : CONTINUE_SEARCH;
    }
    return CONTINUE_SEARCH;
}

/* Ahead of any handler that was added since: wasmtime's would take the fault for the guest's. */
EXPORT int go_first(void) {
    static void *handle;
    void *old = handle, *added = AddVectoredExceptionHandler(1, on_exception);
    if (!added) return 0;
    handle = added;
    if (old) RemoveVectoredExceptionHandler(old);
    return 1;
}
