/* Visual C++'s std::exception, and the library's functions that throw its kinds. */
#include "throw.h"

typedef struct {
    const char *text;
    bool is_copy;
} Message;

typedef struct {
    const void *vtable;
    Message message;
} Exception;

/* Copies of short texts lie here, so that making an exception moves nothing on the heap. */
static struct {
    bool is_used;
    char text[255];
} copies[64];

static const char *copy_of(const char *text) {
    size_t size = strlen(text) + 1;
    for (size_t index = 0; index < COUNT(copies) && size <= sizeof copies->text; index++) {
        if (copies[index].is_used) continue;
        copies[index].is_used = true;
        return memcpy(copies[index].text, text, size);
    }
    return memcpy(malloc(size), text, size);
}

void __std_exception_copy(const Message *from, Message *to) {
    bool is_copy = from->is_copy && from->text;
    *to = (Message){is_copy ? copy_of(from->text) : from->text, is_copy};
}

void __std_exception_destroy(Message *message) {
    size_t index = ((uintptr_t)message->text - (uintptr_t)copies) / sizeof *copies;
    if (message->is_copy && index < COUNT(copies)) copies[index].is_used = false;
    else if (message->is_copy) free((void *)message->text);
    *message = (Message){0};
}

void __thiscall destroy_exception(Exception *self) { __std_exception_destroy(&self->message); }

static void *__thiscall delete_exception(Exception *self, int frees) {
    destroy_exception(self);
    if (frees & 1) free(self);
    return self;
}

const char *__thiscall exception_what(const Exception *self) {
    return self->message.text ? self->message.text : "Unknown exception";
}

static const void *const vtable[] = {delete_exception, exception_what};

static Exception *construct(Exception *self, Message message) {
    self->vtable = vtable;
    __std_exception_copy(&message, &self->message);
    return self;
}

Exception *__thiscall plain_exception(Exception *self) { return construct(self, (Message){0}); }

Exception *__thiscall exception_with_text(Exception *self, const char **text) {
    return construct(self, (Message){*text, true});
}

Exception *__thiscall exception_with_literal(Exception *self, const char **text, int unused) {
    return construct(self, (Message){*text, false});
}

Exception *__thiscall copy_exception(Exception *self, const Exception *other) {
    return construct(self, other->message);
}

#define GUISE(kind)                                                 \
    static const Type kind##_type = {.name = ".?AV" #kind "@std@@"}; \
    static const Guise kind = {0, &kind##_type, 0, -1, 0, sizeof(Exception), copy_exception};

GUISE(exception)
GUISE(logic_error)

#define THROWER(kind, count, ...)                                       \
    GUISE(kind)                                                         \
    _Noreturn void throw_##kind(const char *text) {                     \
        static const Guises guises = {count, {&kind, __VA_ARGS__}};     \
        static const Thrown thrown = {0, destroy_exception, 0, &guises}; \
        Exception object;                                               \
        _CxxThrowException(exception_with_text(&object, &text), &thrown); \
    }

THROWER(bad_alloc, 2, &exception)
THROWER(bad_function_call, 2, &exception)
THROWER(runtime_error, 2, &exception)
THROWER(overflow_error, 3, &runtime_error, &exception)
THROWER(invalid_argument, 3, &logic_error, &exception)
THROWER(length_error, 3, &logic_error, &exception)
THROWER(out_of_range, 3, &logic_error, &exception)

void throw_no_memory(void) { throw_bad_alloc("bad allocation"); }
void throw_empty_function(void) { throw_bad_function_call("bad function call"); }
