// A stand-in for Cube World's server. It boots the way the game does, and aborts wherever tgen
// gives it something that the game would not get. Its terrain is a formula that a test can repeat.
#pragma once
#include "imports.h"

template <class T> T &at(void *base, u32 offset) { return *(T *)((u8 *)base + offset); }

inline void require(bool fact) {
    if (!fact) abort();
}

struct String {
    union {
        char small[16];
        char *large;
    };
    u32 length, capacity;

    char *text() { return capacity > 15 ? large : small; }
    void destroy() {
        if (capacity > 15) release(large);
    }
};

extern "C" {
// embedded.cpp: what a profile replaces, and what it calls.
void *stream_append_text(void *stream, const char *text);
void *stream_append_string(void *stream, String *string);
String *__thiscall stream_text(void *stream, String *result);
String *__thiscall assign_string(String *self, const char *text, u32 length);
int sqlite3_open(const char *path, void **database), sqlite3_close(void *database);
int sqlite3_exec(void *database, const char *sql, void (*row)(), void *context, char **message);
int sqlite3_prepare(void *database, const char *sql, int size, void **statement, const char **tail);
int sqlite3_bind_text(void *statement, int index, const char *text, int size, void *destroy);
int sqlite3_bind_blob(void *statement, int index, const void *data, int size, void *destroy);
int sqlite3_step(void *statement), sqlite3_finalize(void *statement);
int sqlite3_column_bytes(void *statement, int column);
u8 *sqlite3_column_blob(void *statement, int column);
void sqlite3_thread_cleanup();

// world.cpp
void build_world();
}

extern int initialized;
