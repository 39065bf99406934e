/* Visual C++'s __try, __except and __finally. */
#include "exceptions.h"

typedef struct {
    int enclosing; /* negative outside every __try */
    void *filter;  /* null for a __finally */
    void *block;
} Scope;

/* As the function's prologue lays it out. Its ebp points just past this. */
typedef struct {
    void *esp;
    void *exception_pointers;
    Link link;
    uintptr_t table;
    int level;
} Frame;

static Frame *frame_of(Link *link) { return (Frame *)((char *)link - offsetof(Frame, link)); }

static void run_finally_blocks(Frame *frame, const Scope *scopes, int level) {
    while (frame->level >= 0 && frame->level != level) {
        const Scope *scope = &scopes[frame->level];
        frame->level = scope->enclosing;
        if (!scope->filter) call_in_frame(scope->block, frame + 1);
    }
}

static int handle(Record *record, Frame *frame, void *context, const Scope *scopes,
                  bool knows_cpp) {
    if (record->flags & UNWINDING) {
        run_finally_blocks(frame, scopes, -1);
        return CONTINUE_SEARCH;
    }
    void *pointers[] = {record, context};
    for (int level = frame->level; level >= 0; level = scopes[level].enclosing) {
        if (!scopes[level].filter) continue;
        frame->exception_pointers = pointers;
        int verdict = (int)call_in_frame(scopes[level].filter, frame + 1);
        if (verdict < 0) return CONTINUE_EXECUTION;
        if (verdict == 0) continue;
        RtlUnwind(&frame->link, NULL, knows_cpp ? record : NULL, NULL);
        if (knows_cpp) destroy_thrown(record, &frame->link);
        run_finally_blocks(frame, scopes, level);
        frame->level = scopes[level].enclosing;
        jump_into_frame(scopes[level].block, frame + 1, frame->esp);
    }
    return CONTINUE_SEARCH;
}

static const Scope *plain_scopes(Link *link) { return (const Scope *)frame_of(link)->table; }

/* Since Visual C++ 2005 the table's address is scrambled, and offsets of cookies come first. */
static const Scope *guarded_scopes(Link *link, const uintptr_t *cookie) {
    return (const Scope *)((frame_of(link)->table ^ *cookie) + 16);
}

int _except_handler3(Record *record, Link *link, void *context) {
    return handle(record, frame_of(link), context, plain_scopes(link), false);
}

int _except_handler4_common(const uintptr_t *cookie, void *check_cookie, Record *record,
                            Link *link, void *context) {
    return handle(record, frame_of(link), context, guarded_scopes(link, cookie), true);
}

/* What a `return` or a `goto` out of a __try calls. */
void _local_unwind2(Link *link, int level) {
    run_finally_blocks(frame_of(link), plain_scopes(link), level);
}

void _local_unwind4(const uintptr_t *cookie, Link *link, int level) {
    run_finally_blocks(frame_of(link), guarded_scopes(link, cookie), level);
}
