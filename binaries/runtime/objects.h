/* What a HANDLE stands for. */
#pragma once

#include "runtime.h"

typedef intptr_t Handle;
enum { INVALID_HANDLE = -1, THIS_PROCESS = -1, THIS_THREAD = -2 };
enum { STANDARD_INPUT = 4, STANDARD_OUTPUT = 8, STANDARD_ERROR = 12 };

typedef enum { UNUSED, EVENT, SEMAPHORE, MUTEX, THREAD, PROCESS, OPEN_FILE, MAPPING, SEARCH } Kind;

enum { CONSOLE = -1 };

typedef struct {
    int node; /* the host's number for the file, or CONSOLE */
    bool reads, writes, appends;
    int64_t position;
} File;

typedef struct {
    uint32_t (*start)(void *); /* stdcall, unless is_cdecl */
    void *argument;
    uint32_t id, exit_code;
    bool is_cdecl, is_suspended, has_ended;
    int8_t priority;
} Thread;

typedef struct {
    Kind kind;
    uint32_t references;
    uint64_t name; /* a hash of it, or 0 */
    union {
        struct {
            int32_t count, most;
            bool resets_by_hand;
        };
        File file;
        Thread thread;
        struct Search *search;
    };
} Object;

enum { MOST_HANDLES = 4096 };
extern Object objects[MOST_HANDLES];
extern size_t objects_used; /* those after them have never been used */

/* A zeroed object, which lasts until its last handle is closed. */
Object *new_object(Kind kind);
Handle new_handle(Object *object);
void release_object(Object *object);
/* These two give null, and set the last error, for a handle that is not open or not of the kind. */
Object *any_object(Handle handle);
Object *object_of(Handle handle, Kind kind);
int WINAPI CloseHandle(Handle handle);

extern Object *running_thread;
void write_pending(void);
