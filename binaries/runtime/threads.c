/* New threads. Where the profile allows it, each runs to its end at once, on its maker's stack. */
#include <xmmintrin.h>

#include "exceptions.h"
#include "objects.h"

enum { CREATE_SUSPENDED = 4, STILL_ACTIVE = 259, THREAD_ATTACH = 2, THREAD_DETACH = 3 };
enum { MOST_MODULES = 512 };

HOST void tgen_thread_refused(void);
HOST void tgen_first_thread_ended(void);
/* The base of each loaded module in turn, and then null. */
__declspec(dllimport) char *tgen_module_base(size_t index);

__attribute__((returns_twice)) int save_place(uint32_t *place) __asm__("__setjmp");
_Noreturn void longjmp(uint32_t *place, int value);

int tgen_runs_threads; /* set by the host */
static uint32_t *way_out, last_id = 8;

typedef void(WINAPI *Callback)(void *module, uint32_t reason, void *reserved);

typedef struct {
    char *start, *end;
    uint32_t *index;
    Callback *callbacks;
    uint32_t zeros;
} TlsDirectory;

static const TlsDirectory *tls_directory(const char *base) {
    enum { HEADER = 0x3C, DIRECTORY_COUNT = 0x74, TLS_ENTRY = 9, DIRECTORIES = 0x78 };
    const char *header = base + WORD(base + HEADER);
    if (WORD(header + DIRECTORY_COUNT) <= TLS_ENTRY) return NULL;
    uint32_t offset = WORD(header + DIRECTORIES + 8 * TLS_ENTRY);
    return offset ? (const TlsDirectory *)(base + offset) : NULL;
}

#define FOR_EACH_TLS_DIRECTORY                                      \
    const TlsDirectory *tls;                                        \
    char *base;                                                     \
    for (size_t index = 0; (base = tgen_module_base(index)); index++) \
        if ((tls = tls_directory(base)))

/* Fresh copies of the `__declspec(thread)` variables. */
static void copy_thread_data(void **blocks) {
    FOR_EACH_TLS_DIRECTORY {
        size_t size = tls->end - tls->start;
        void *block = aligned_zeros((uint64_t)size + tls->zeros, 64);
        blocks[*tls->index % MOST_MODULES] = memcpy(block, tls->start, size);
    }
}

static void tell_modules(uint32_t reason) {
    FOR_EACH_TLS_DIRECTORY {
        for (Callback *each = tls->callbacks; each && *each; each++) (*each)(base, reason, NULL);
    }
}

typedef struct {
    Object *thread;
    struct Link *handlers;
    void **thread_data, **slot_values;
    uint32_t *way_out, last_error, rand_state, sse_control;
    int error_number;
    uint16_t x87_control;
} Context;

/* Makes `next` the running thread's, and gives what was. */
static Context switch_to(Context next) {
    volatile ThreadBlock *block = this_thread();
    Context now = {
        running_thread, block->handlers,   block->thread_data, slot_values,
        way_out,        block->last_error, rand_state,         _mm_getcsr(), errno,
    };
    __asm__ volatile("fnstcw %0; fldcw %1" : "=m"(now.x87_control) : "m"(next.x87_control));
    _mm_setcsr(next.sse_control);
    running_thread = next.thread, block->id = next.thread->thread.id;
    block->handlers = next.handlers, block->thread_data = next.thread_data;
    slot_values = next.slot_values, way_out = next.way_out, block->last_error = next.last_error;
    rand_state = next.rand_state, errno = next.error_number;
    return now;
}

static void run(Object *object) {
    Thread *thread = &object->thread;
    void *blocks[MOST_MODULES] = {0}, *values[TLS_SLOTS] = {0};
    uint32_t place[16];
    object->references++;
    copy_thread_data(blocks);
    Context maker = switch_to((Context){
        object, END_OF_CHAIN, blocks, values, place,
        .rand_state = 1, .sse_control = 0x1F80, .x87_control = 0x027F,
    });
    if (!save_place(place)) {
        tell_modules(THREAD_ATTACH);
        if (thread->is_cdecl) thread->start(thread->argument);
        else thread->exit_code = ((uint32_t(WINAPI *)(void *))thread->start)(thread->argument);
    }
    tell_modules(THREAD_DETACH);
    switch_to(maker);
    for (size_t index = 0; index < MOST_MODULES; index++) _aligned_free(blocks[index]);
    thread->has_ended = true;
    release_object(object);
}

static Handle begin(Thread thread, uint32_t *id) {
    if (!tgen_runs_threads) tgen_thread_refused();
    Object *object = new_object(THREAD);
    thread.id = last_id += 4;
    object->thread = thread;
    if (id) *id = thread.id;
    Handle handle = new_handle(object);
    if (!thread.is_suspended) run(object);
    return handle;
}

Handle _beginthreadex(void *security, size_t stack, void *start, void *argument, uint32_t flags,
                      uint32_t *id) {
    return begin((Thread){start, argument, .is_suspended = flags & CREATE_SUSPENDED}, id);
}

Handle WINAPI CreateThread(void *security, size_t stack, void *start, void *argument,
                           uint32_t flags, uint32_t *id) {
    return _beginthreadex(security, stack, start, argument, flags, id);
}

/* Such a thread closes its own handle as it ends. */
Handle _beginthread(void *start, size_t stack, void *argument) {
    Handle handle = begin((Thread){start, argument, .is_cdecl = true}, NULL);
    CloseHandle(handle);
    return handle;
}

int WINAPI ResumeThread(Handle handle) {
    Object *object = object_of(handle, THREAD);
    if (!object) return -1;
    if (!object->thread.is_suspended) return 0;
    object->thread.is_suspended = false;
    run(object);
    return 1;
}

void _endthreadex(uint32_t code) {
    if (!way_out) tgen_first_thread_ended();
    running_thread->thread.exit_code = code;
    longjmp(way_out, 1);
}

void _endthread(void) { _endthreadex(0); }
void WINAPI ExitThread(uint32_t code) { _endthreadex(code); }

int WINAPI GetExitCodeThread(Handle handle, uint32_t *code) {
    Object *object = object_of(handle, THREAD);
    if (object) *code = object->thread.has_ended ? object->thread.exit_code : STILL_ACTIVE;
    return object != NULL;
}

int WINAPI GetThreadPriority(Handle handle) {
    Object *object = object_of(handle, THREAD);
    return object ? object->thread.priority : INT32_MAX;
}

int WINAPI SetThreadPriority(Handle handle, int priority) {
    Object *object = object_of(handle, THREAD);
    if (object) object->thread.priority = priority;
    return object != NULL;
}
