/* KERNEL32 for one thread at a time: locks are always free, and every heap is the C heap. */
#include "runtime.h"

enum {
    HEAP_ZERO_MEMORY = 0x08,
    HEAP_REALLOC_IN_PLACE_ONLY = 0x10,
    LMEM_MOVEABLE = 0x02,
};

/* stdcall functions pop their own arguments, so each count needs its own. */
int WINAPI succeed_1(void *a) { return true; }
int WINAPI succeed_2(void *a, void *b) { return true; }
int WINAPI succeed_3(void *a, void *b, void *c) { return true; }
int WINAPI succeed_4(void *a, void *b, void *c, void *d) { return true; }

/* Having no optional features keeps a guest on one code path, whatever CPU runs it. */
int WINAPI IsProcessorFeaturePresent(uint32_t feature) { return false; }
void *WINAPI EncodePointer(void *pointer) { return pointer; }
void WINAPI InitializeSListHead(uint64_t *head) { *head = 0; }

void *WINAPI InterlockedPushEntrySList(void **head, void **entry) {
    *entry = *head;
    *head = entry;
    return *entry;
}

void *WINAPI InterlockedFlushSList(void **head) {
    void *first = *head;
    *head = NULL;
    return first;
}

int WINAPI InitOnceExecuteOnce(uintptr_t *once, int(WINAPI *function)(void *, void *, void **),
                               void *argument, void **result) {
    enum { DONE = 2, STATE = 3 };
    if ((*once & STATE) != DONE) {
        if (!function(once, argument, result)) return false;
        *once = (result ? (uintptr_t)*result & ~STATE : 0) | DONE;
    }
    if (result) *result = (void *)(*once & ~STATE);
    return true;
}

void *WINAPI SetUnhandledExceptionFilter(void *filter) {
    static void *current;
    void *previous = current;
    current = filter;
    return previous;
}

uint32_t WINAPI GetLastError(void) { return this_thread()->last_error; }
void WINAPI SetLastError(uint32_t error) { this_thread()->last_error = error; }

uint32_t WINAPI GetCurrentProcessId(void) { return 4; }
uint32_t WINAPI GetCurrentThreadId(void) { return this_thread()->id; }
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

static bool taken[TLS_SLOTS];
static void *first_threads_values[TLS_SLOTS];
void **slot_values = first_threads_values;

static bool is_slot(uint32_t index) { return index < TLS_SLOTS || fail(ERROR_INVALID_PARAMETER); }

/* Slot 0 is never handed out, as on Windows, where the system holds it. */
uint32_t WINAPI TlsAlloc(void) {
    for (uint32_t index = 1; index < TLS_SLOTS; index++) {
        if (taken[index]) continue;
        taken[index] = true;
        slot_values[index] = first_threads_values[index] = NULL;
        return index;
    }
    return UINT32_MAX;
}

uint32_t WINAPI FlsAlloc(void *at_thread_exit) { return TlsAlloc(); }

int WINAPI TlsFree(uint32_t index) {
    if (!is_slot(index) || !taken[index]) return false;
    taken[index] = false;
    return true;
}

void *WINAPI TlsGetValue(uint32_t index) {
    SetLastError(0);
    return is_slot(index) ? slot_values[index] : NULL;
}

int WINAPI TlsSetValue(uint32_t index, void *value) {
    if (!is_slot(index)) return false;
    slot_values[index] = value;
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
