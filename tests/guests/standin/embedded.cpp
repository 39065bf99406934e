// Library code that the compiler put inside the game. Each function that the profile must replace
// is five bytes of invalid instructions here.
#include "game.h"

#define REPLACED { __asm__ volatile("ud2; ud2; int3"); __builtin_unreachable(); }

void *stream_append_text(void *, const char *) REPLACED
void *stream_append_string(void *, String *) REPLACED
String *__thiscall stream_text(void *, String *) REPLACED
int sqlite3_open(const char *, void **) REPLACED
int sqlite3_close(void *) REPLACED
int sqlite3_exec(void *, const char *, void (*)(), void *, char **) REPLACED
int sqlite3_prepare(void *, const char *, int, void **, const char **) REPLACED
int sqlite3_bind_text(void *, int, const char *, int, void *) REPLACED
int sqlite3_bind_blob(void *, int, const void *, int, void *) REPLACED
int sqlite3_step(void *) REPLACED
int sqlite3_finalize(void *) REPLACED
int sqlite3_column_bytes(void *, int) REPLACED
u8 *sqlite3_column_blob(void *, int) REPLACED

// Left alone: the game's linker has probably folded its other empty functions into this one.
void sqlite3_thread_cleanup() {}

#pragma clang diagnostic ignored "-Wc99-designator"
extern "C" const void *const sqlite_table[97] = {
    [2] = (void *)sqlite3_bind_blob,     [10] = (void *)sqlite3_bind_text,
    [16] = (void *)sqlite3_close,        [19] = (void *)sqlite3_column_blob,
    [20] = (void *)sqlite3_column_bytes, [55] = (void *)sqlite3_exec,
    [57] = (void *)sqlite3_finalize,     [70] = (void *)sqlite3_open,
    [72] = (void *)sqlite3_prepare,      [94] = (void *)sqlite3_step,
    [96] = (void *)sqlite3_thread_cleanup,
};

String *__thiscall assign_string(String *self, const char *text, u32 length) {
    if (length > self->capacity) {
        self->destroy();
        self->large = (char *)allocate(length + 1);
        self->capacity = length;
    }
    memmove(self->text(), text, length);
    self->text()[self->length = length] = 0;
    return self;
}
