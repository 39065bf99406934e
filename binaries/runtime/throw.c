/* Visual C++'s throw and catch.
 *
 * A function keeps a number, its state, that says which of its objects are alive and which try
 * blocks it is in. A catch block is called like a function, below the thrower on the stack, so the
 * thrown object stays where it was made. All else that an exception needs is linked into the chain
 * of handlers, so a longjmp or a new thread leaves nothing stale behind.
 */
#include "throw.h"

HOST void terminate(void);

enum { CPP_EXCEPTION = 0xE06D7363, FIRST_VERSION = 0x19930520, HAS_FLAGS = 0x19930522 };
enum { QUALIFIERS = 1 | 2 | 4, BY_REFERENCE = 8, CPP_ONLY_ELLIPSIS = 0x40 }; /* of a catch */
enum { CPP_ONLY = 1, NOEXCEPT = 4 };                                         /* of a function */

typedef struct {
    uint32_t adjectives;
    const Type *type;
    int variable; /* from ebp; 0 if it has no name */
    void *block;
} Catch;

typedef struct {
    int first_state, last_state, last_catch_state, count;
    const Catch *catches;
} Try;

typedef struct {
    uint32_t version : 29;
    int states;
    const struct {
        int next_state;
        void *action;
    } *clean_up;
    int count;
    const Try *tries;
    uint32_t unused[3], flags;
} Function;

/* As the function's prologue lays it out. Its ebp points just past this. */
typedef struct {
    void *esp;
    Link link;
    int state;
} Frame;

/* Linked in while a catch block runs. */
typedef struct {
    Link link;
    Record record;
    Frame *frame;
    const Function *function;
    const Try *try;
    void *esp;
} Catching;

static int watch_catch(Record *record, Catching *catching);

static bool is_cpp(const Record *record) {
    return record->code == CPP_EXCEPTION && record->count >= 3;
}

static char *object_in(const Record *record) {
    return is_cpp(record) ? (char *)record->values[1] : NULL;
}

static const Thrown *type_in(const Record *record) { return (const Thrown *)record->values[2]; }

static uint32_t flags_of(const Function *function) {
    return function->version >= HAS_FLAGS ? function->flags : 0;
}

/* With few states, the compiler may write only the lowest byte. */
static int state_of(const Frame *frame, const Function *function) {
    return function->states <= 128 ? (int8_t)frame->state : frame->state;
}

/* Linked in while destructors run for an exception, which none may add to. */
static int watch_clean_up(Record *record) {
    if (is_cpp(record) && !(record->flags & UNWINDING)) terminate();
    return CONTINUE_SEARCH;
}

static void clean_up(Frame *frame, const Function *function, int target) {
    Link link;
    push_link(&link, watch_clean_up);
    for (int state = state_of(frame, function); state > target;) {
        void *action = function->clean_up[state].action;
        frame->state = state = function->clean_up[state].next_state;
        if (action) call_in_frame(action, frame + 1);
    }
    pop_link(&link);
}

int __uncaught_exceptions(void) {
    int count = 0;
    FOR_EACH_LINK(link, this_thread()->handlers) count += link->handler == watch_clean_up;
    return count;
}

int __uncaught_exception(void) { return __uncaught_exceptions() > 0; }

void destroy_thrown(const Record *record, Link *outer) {
    char *object = object_in(record);
    if (!object || !type_in(record)->destructor) return;
    FOR_EACH_LINK(link, outer) {
        if (link->handler == watch_catch && object_in(&((Catching *)link)->record) == object) return;
    }
    ((void(__thiscall *)(void *))type_in(record)->destructor)(object);
}

static char *base_of(char *object, const Guise *guise) {
    if (guise->table_offset < 0) return object + guise->offset;
    char *holder = object + guise->table_offset;
    return holder + *(int *)(*(char **)holder + guise->offset_in_table) + guise->offset;
}

static void fill_variable(void *variable, const Catch *catch, char *object, const Guise *guise) {
    if (catch->adjectives & BY_REFERENCE) {
        *(char **)variable = base_of(object, guise);
    } else if (guise->properties & IS_SIMPLE) {
        char **pointer = memcpy(variable, object, guise->size);
        if (guise->size == sizeof *pointer && *pointer) *pointer = base_of(*pointer, guise);
    } else if (!guise->copy) {
        memcpy(variable, base_of(object, guise), guise->size);
    } else if (guise->properties & HAS_VIRTUAL_BASE) {
        ((void(__thiscall *)(void *, void *, int))guise->copy)(variable, base_of(object, guise), 1);
    } else {
        ((void(__thiscall *)(void *, void *))guise->copy)(variable, base_of(object, guise));
    }
}

/* If the catch takes the exception, this gives its variable a value. */
static bool accepts(const Catch *catch, const Record *record, Frame *frame) {
    if (!catch->type || !catch->type->name[0])
        return is_cpp(record) || !(catch->adjectives & CPP_ONLY_ELLIPSIS);
    if (!is_cpp(record) || type_in(record)->qualifiers & QUALIFIERS & ~catch->adjectives)
        return false;
    const Guises *guises = type_in(record)->guises;
    for (int index = 0; index < guises->count; index++) {
        const Guise *guise = guises->each[index];
        /* By name, since each module has its own copy of a type's description. */
        if (strcmp(guise->type->name, catch->type->name)) continue;
        if (guise->properties & BY_REFERENCE_ONLY && !(catch->adjectives & BY_REFERENCE)) continue;
        if (catch->variable)
            fill_variable((char *)(frame + 1) + catch->variable, catch, object_in(record), guise);
        return true;
    }
    return false;
}

static _Noreturn void run_catch(Catching catching, const Catch *catch, Link *innermost_kept) {
    Frame *frame = catching.frame;
    RtlUnwind(innermost_kept, NULL, &catching.record, NULL);
    clean_up(frame, catching.function, catching.try->first_state);
    frame->state = catching.try->last_state + 1;
    catching.esp = frame->esp; /* a try inside the block changes it */
    push_link(&catching.link, watch_catch);
    void *afterwards = call_in_frame(catch->block, frame + 1);
    pop_link(&catching.link);
    frame->esp = catching.esp;
    destroy_thrown(&catching.record, catching.link.next);
    jump_into_frame(afterwards, frame + 1, catching.esp);
}

/* Returns only if nothing catches. With `outer`, only try blocks inside its catch block count. */
static void find_catch(Record *record, Frame *frame, const Function *function, Catching *outer) {
    if (!is_cpp(record) && flags_of(function) & CPP_ONLY) return;
    int state = state_of(frame, function);
    for (const Try *try = function->tries; try < function->tries + function->count; try++) {
        if (state < try->first_state || state > try->last_state) continue;
        if (outer && try->first_state <= outer->try->last_state) continue;
        for (const Catch *catch = try->catches; catch < try->catches + try->count; catch++) {
            if (!accepts(catch, record, frame)) continue;
            Catching catching = {.record = *record, frame, function, try};
            run_catch(catching, catch, outer ? &outer->link : &frame->link);
        }
    }
}

/* `throw;` names no object. It means that of the innermost catch block. */
static void fill_in_rethrow(Record *record) {
    if (!is_cpp(record) || type_in(record)) return;
    FOR_EACH_LINK(link, this_thread()->handlers) {
        if (link->handler != watch_catch) continue;
        *record = ((Catching *)link)->record;
        return;
    }
}

static bool is_bare_rethrow(const Record *record) { return is_cpp(record) && !type_in(record); }

static int watch_catch(Record *record, Catching *catching) {
    if (record->flags & UNWINDING) {
        catching->frame->esp = catching->esp;
        if (object_in(record) != object_in(&catching->record))
            destroy_thrown(&catching->record, catching->link.next);
    } else {
        fill_in_rethrow(record);
        find_catch(record, catching->frame, catching->function, catching);
    }
    return CONTINUE_SEARCH;
}

/* The body of __CxxFrameHandler3. */
int handle_in_function(Record *record, Link *link, const Function *function) {
    Frame *frame = (Frame *)((char *)link - offsetof(Frame, link));
    if (!is_cpp(record) && flags_of(function) & CPP_ONLY) return CONTINUE_SEARCH;
    if (record->flags & UNWINDING) {
        clean_up(frame, function, -1);
        return CONTINUE_SEARCH;
    }
    fill_in_rethrow(record);
    if (is_bare_rethrow(record)) return CONTINUE_SEARCH;
    find_catch(record, frame, function, NULL);
    if (is_cpp(record) && flags_of(function) & NOEXCEPT) terminate();
    return CONTINUE_SEARCH;
}

void WINAPI _CxxThrowException(void *object, const void *description) {
    uintptr_t values[] = {FIRST_VERSION, (uintptr_t)object, (uintptr_t)description};
    RaiseException(CPP_EXCEPTION, NONCONTINUABLE, COUNT(values), values);
    __builtin_trap();
}
