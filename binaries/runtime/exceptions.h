/* Structured exception handling, which Visual C++'s exceptions are built on. */
#pragma once

#include "runtime.h"

enum { NONCONTINUABLE = 1, UNWINDING = 2 | 4 };
enum { CONTINUE_EXECUTION, CONTINUE_SEARCH }; /* what a handler answers */

typedef struct Record {
    uint32_t code, flags;
    struct Record *cause;
    void *address;
    uint32_t count;
    uintptr_t values[15];
} Record;

/* Each function with a handler keeps one in its frame. fs:[0] leads to the innermost. */
typedef struct Link {
    struct Link *next;
    void *handler;
} Link;

#define END_OF_CHAIN ((Link *)-1)

/* A link outside the live part of the stack is the chain's end, or is stale. */
#define FOR_EACH_LINK(link, first)                                        \
    for (Link *link = first; (void *)link > __builtin_frame_address(0) && \
                             (char *)link < this_thread()->stack_end;     \
         link = link->next)

static inline void push_link(Link *link, void *handler) {
    *link = (Link){this_thread()->handlers, handler};
    this_thread()->handlers = link;
}

static inline void pop_link(Link *link) { this_thread()->handlers = link->next; }

void WINAPI RaiseException(uint32_t code, uint32_t flags, uint32_t count, const uintptr_t *values);
/* Runs the clean-up of every function inside `target`, and unlinks them. */
void *WINAPI RtlUnwind(Link *target, void *unused, const Record *record, void *result);
_Noreturn void WINAPI _CxxThrowException(void *object, const void *description);
/* Ends a C++ exception's life, unless a catch block around `link` still holds it. */
void destroy_thrown(const Record *record, Link *link);

/* In jumps.s. */
void *call_in_frame(void *code, void *ebp);
_Noreturn void jump_into_frame(void *code, void *ebp, void *esp);
int call_handler(Record *record, Link *link, void *context, void *spare);
