/* Taking an exception to its handlers, and unwinding the stack for the one that accepts it. */
#include "exceptions.h"

HOST void tgen_unhandled(const Record *record);

enum { MOST_VECTORED = 64, VECTORED_CONTINUE = -1, STATUS_UNWIND = 0xC0000027 };

typedef struct {
    uint32_t flags, debug_and_x87[38];
    uint32_t edi, esi, ebx, edx, ecx, eax, ebp, eip, cs, eflags, esp, ss;
    char sse[512];
} Context;

typedef struct {
    Record *record;
    Context *context;
} Pointers;

typedef int(WINAPI *Vectored)(Pointers *);

static Vectored vectored[MOST_VECTORED];
size_t tgen_vectored_handlers; /* the host offers a CPU exception only if something may want it */

/* A handler serves as its own handle. */
Vectored WINAPI AddVectoredExceptionHandler(int is_first, Vectored handler) {
    size_t count = tgen_vectored_handlers, at = is_first ? 0 : count;
    if (count == MOST_VECTORED) tgen_too_many(MOST_VECTORED, "vectored exception handlers");
    memmove(vectored + at + 1, vectored + at, (count - at) * sizeof *vectored);
    tgen_vectored_handlers++;
    return vectored[at] = handler;
}

int WINAPI RemoveVectoredExceptionHandler(Vectored handler) {
    for (size_t at = 0; at < tgen_vectored_handlers; at++) {
        if (vectored[at] != handler) continue;
        size_t after = --tgen_vectored_handlers - at;
        memmove(vectored + at, vectored + at + 1, after * sizeof *vectored);
        return true;
    }
    return false;
}

/* Linked in while handlers are asked. A statically linked runtime counts on finding it there, and
 * keeps it linked while its catch block runs. */
static int watch_search(Record *record, Link *link) { return CONTINUE_SEARCH; }

/* The same for a CPU fault. While this is linked the host offers no other, since a handler that
 * crashes would be asked about its own crash without end. */
int tgen_watch_fault(Record *record, Link *link) {
    if (record->flags & UNWINDING) link->handler = watch_search;
    return CONTINUE_SEARCH;
}

/* A stub or a trap, which lie above the stack, is no handler. */
static int ask(Record *record, Link *link, Context *context) {
    void *spare = NULL;
    if ((char *)link->handler >= this_thread()->stack_end) return CONTINUE_SEARCH;
    return call_handler(record, link, context, &spare);
}

/* Returns only if no handler takes the exception: true if one wants the code to go on. */
static bool dispatch(Record *record, Context *context, void *watcher) {
    Link search;
    push_link(&search, watcher);
    bool goes_on = false;
    for (size_t at = 0; at < tgen_vectored_handlers && !goes_on; at++)
        goes_on = vectored[at](&(Pointers){record, context}) == VECTORED_CONTINUE;
    FOR_EACH_LINK(link, search.next) {
        if (goes_on) break;
        goes_on = ask(record, link, context) == CONTINUE_EXECUTION;
    }
    pop_link(&search);
    return goes_on;
}

enum { CONTROL_REGISTERS = 0x10001, INTEGER_REGISTERS = 0x10002, USUAL_FLAGS = 0x202 };

void WINAPI RaiseException(uint32_t code, uint32_t flags, uint32_t count, const uintptr_t *values) {
    Record record = {code, flags & NONCONTINUABLE, .address = __builtin_return_address(0)};
    if (values) record.count = count < COUNT(record.values) ? count : COUNT(record.values);
    memcpy(record.values, values, record.count * sizeof *values);
    uint32_t *frame = __builtin_frame_address(0), eip = (uint32_t)record.address;
    Context context = {
        CONTROL_REGISTERS, .ebp = *frame, .eip = eip, .eflags = USUAL_FLAGS,
        .esp = (uint32_t)(frame + 6),
    };
    if (!dispatch(&record, &context, watch_search) || flags & NONCONTINUABLE)
        tgen_unhandled(&record);
    if (context.eip != eip) tgen_unsupported("an exception's handler to move its code elsewhere");
}

/* tgen/emulator/windows/handlers.py calls this where the CPU stopped, and reports it if this returns. */
void tgen_offer_exception(uint32_t code, uint32_t count, uint32_t access, uint32_t address,
                          uint32_t eax, uint32_t ecx, uint32_t edx, uint32_t ebx, uint32_t esp,
                          uint32_t ebp, uint32_t esi, uint32_t edi, uint32_t eip) {
    Record record = {code, .address = (void *)eip, .count = count, .values = {access, address}};
    Context context = {
        CONTROL_REGISTERS | INTEGER_REGISTERS, {0}, edi, esi, ebx, edx, ecx, eax, ebp, eip,
        .eflags = USUAL_FLAGS, .esp = esp,
    };
    /* No engine keeps the floating-point registers through a fault. */
    if (dispatch(&record, &context, tgen_watch_fault))
        tgen_unsupported("its code to go on after a CPU fault");
}

void *WINAPI RtlUnwind(Link *target, void *unused, const Record *record, void *result) {
    Record leaving = record ? *record : (Record){STATUS_UNWIND};
    Context context = {0};
    leaving.flags |= target ? 2 : UNWINDING;
    FOR_EACH_LINK(link, this_thread()->handlers) {
        if (link == target) break;
        ask(&leaving, link, &context);
        pop_link(link);
    }
    return result;
}

/* As under a debugger: the exception goes on to become a fault, with its report. */
int WINAPI UnhandledExceptionFilter(Pointers *pointers) { return 0; }
