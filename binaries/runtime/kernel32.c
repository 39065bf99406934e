/* KERNEL32 for one thread: locks are always free, and every heap is the C heap. */
#include "runtime.h"

enum {
    PAGE = 0x1000,
    ALLOCATION_GRANULARITY = 0x10000,
    HEAP_ZERO_MEMORY = 0x08,
    HEAP_REALLOC_IN_PLACE_ONLY = 0x10,
    LMEM_MOVEABLE = 0x02,
    MEM_RELEASE = 0x8000,
    PAGE_READWRITE = 0x04,
    ERROR_INVALID_PARAMETER = 87,
    TLS_SLOTS = 128,
};

/* stdcall functions pop their own arguments, so each count needs its own. */
int WINAPI succeed_1(void *a) { return true; }
int WINAPI succeed_2(void *a, void *b) { return true; }
int WINAPI succeed_3(void *a, void *b, void *c) { return true; }

/* Having no optional features keeps a guest on one code path, whatever CPU runs it. */
int WINAPI IsProcessorFeaturePresent(uint32_t feature) { return false; }
void *WINAPI EncodePointer(void *pointer) { return pointer; }
void WINAPI InitializeSListHead(uint64_t *head) { *head = 0; }

int WINAPI SleepConditionVariableCS(void *variable, void *lock, uint32_t milliseconds) {
    tgen_unsupported("waiting for another thread");
}

void *WINAPI SetUnhandledExceptionFilter(void *filter) {
    static void *current;
    void *previous = current;
    current = filter;
    return previous;
}

static uint32_t last_error;
uint32_t WINAPI GetLastError(void) { return last_error; }
void WINAPI SetLastError(uint32_t error) { last_error = error; }

uint32_t WINAPI GetCurrentProcessId(void) { return 4; }
uint32_t WINAPI GetCurrentThreadId(void) { return 8; }
intptr_t WINAPI GetCurrentProcess(void) { return -1; }
intptr_t WINAPI GetCurrentThread(void) { return -2; }

uint32_t WINAPI InterlockedIncrement(uint32_t *value) { return ++*value; }
uint32_t WINAPI InterlockedDecrement(uint32_t *value) { return --*value; }

uint32_t WINAPI InterlockedExchange(uint32_t *value, uint32_t replacement) {
    uint32_t old = *value;
    *value = replacement;
    return old;
}

uint32_t WINAPI InterlockedExchangeAdd(uint32_t *value, uint32_t amount) {
    return InterlockedExchange(value, *value + amount);
}

uint32_t WINAPI InterlockedCompareExchange(uint32_t *value, uint32_t wanted, uint32_t expected) {
    return InterlockedExchange(value, *value == expected ? wanted : *value);
}

static struct {
    void *value;
    bool taken;
} slots[TLS_SLOTS];

static bool is_slot(uint32_t index) {
    if (index >= TLS_SLOTS) last_error = ERROR_INVALID_PARAMETER;
    return index < TLS_SLOTS;
}

/* Slot 0 is never handed out, as on Windows, where the system holds it. */
uint32_t WINAPI TlsAlloc(void) {
    for (uint32_t index = 1; index < TLS_SLOTS; index++) {
        if (slots[index].taken) continue;
        slots[index].taken = true;
        slots[index].value = NULL;
        return index;
    }
    return UINT32_MAX;
}

uint32_t WINAPI FlsAlloc(void *at_thread_exit) { return TlsAlloc(); }

int WINAPI TlsFree(uint32_t index) {
    if (!is_slot(index) || !slots[index].taken) return false;
    slots[index].taken = false;
    return true;
}

void *WINAPI TlsGetValue(uint32_t index) {
    last_error = 0;
    return is_slot(index) ? slots[index].value : NULL;
}

int WINAPI TlsSetValue(uint32_t index, void *value) {
    if (!is_slot(index)) return false;
    slots[index].value = value;
    return true;
}

void *WINAPI GetProcessHeap(void) {
    static char handle;
    return &handle;
}

void *WINAPI HeapCreate(uint32_t flags, size_t initial, size_t largest) { return GetProcessHeap(); }
size_t WINAPI HeapSize(void *heap, uint32_t flags, void *pointer) { return _msize(pointer); }

void *WINAPI HeapAlloc(void *heap, uint32_t flags, size_t size) {
    return flags & HEAP_ZERO_MEMORY ? calloc(size, 1) : malloc(size);
}

int WINAPI HeapFree(void *heap, uint32_t flags, void *pointer) {
    free(pointer);
    return true;
}

void *WINAPI HeapReAlloc(void *heap, uint32_t flags, void *pointer, size_t size) {
    size_t old = _msize(pointer);
    char *resized = _expand(pointer, size);
    if (!resized && !(flags & HEAP_REALLOC_IN_PLACE_ONLY)) resized = realloc(pointer, size);
    if (resized && size > old && flags & HEAP_ZERO_MEMORY) memset(resized + old, 0, size - old);
    return resized;
}

void *WINAPI LocalAlloc(uint32_t flags, size_t size) {
    if (flags & LMEM_MOVEABLE) tgen_unsupported("moveable memory from LocalAlloc or GlobalAlloc");
    return calloc(size, 1);
}

void *WINAPI LocalFree(void *pointer) {
    free(pointer);
    return NULL;
}

/* Reserving commits at once, which costs nothing until a page is touched. */
void *WINAPI VirtualAlloc(void *address, size_t size, uint32_t type, uint32_t rights) {
    if (rights > PAGE_READWRITE) tgen_unsupported("executable memory from VirtualAlloc");
    if (!address) return aligned_zeros(((uint64_t)size + PAGE - 1) & -PAGE, ALLOCATION_GRANULARITY);
    return is_on_heap(address) ? (void *)((uintptr_t)address & -PAGE) : NULL;
}

int WINAPI VirtualFree(void *address, size_t size, uint32_t type) {
    uintptr_t first = (uintptr_t)address & -PAGE;
    uintptr_t end = ((uintptr_t)address + size + PAGE - 1) & -PAGE;
    if (type & MEM_RELEASE) _aligned_free(address);
    else if (size) memset((void *)first, 0, end - first); /* pages come back as zeros */
    else tgen_unsupported("VirtualFree decommitting a whole region");
    return true;
}
