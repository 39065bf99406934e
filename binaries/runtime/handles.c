/* The table of handles. It is static, so that it moves nothing on the heap. */
#include "objects.h"

enum { FIRST_HANDLE = 16, DUPLICATE_CLOSE_SOURCE = 1 };

Object objects[MOST_HANDLES];
size_t objects_used;
static Object *handles[MOST_HANDLES];

/* These begin with a reference that nothing gives up. */
static Object process = {PROCESS, 1};
static Object first_thread = {THREAD, 1, .thread.id = 8};
static Object input = {OPEN_FILE, 1, .file = {CONSOLE, .reads = true}};
static Object output = {OPEN_FILE, 1, .file = {CONSOLE, .writes = true}};

Object *running_thread = &first_thread;

Object *new_object(Kind kind) {
    size_t index = 0;
    while (index < objects_used && objects[index].kind != UNUSED) index++;
    if (index == MOST_HANDLES) tgen_too_many(MOST_HANDLES, "handles");
    if (index == objects_used) objects_used++;
    memset(&objects[index], 0, sizeof *objects);
    objects[index].kind = kind;
    return &objects[index];
}

Handle new_handle(Object *object) {
    for (size_t index = 0; index < MOST_HANDLES; index++) {
        if (handles[index]) continue;
        handles[index] = object;
        object->references++;
        return FIRST_HANDLE + 4 * index;
    }
    tgen_too_many(MOST_HANDLES, "handles");
}

void release_object(Object *object) {
    if (--object->references) return;
    if (object->kind == OPEN_FILE) write_pending();
    object->kind = UNUSED;
}

static Object **entry_of(Handle handle) {
    size_t index = (size_t)(handle - FIRST_HANDLE) / 4;
    return index < MOST_HANDLES && handles[index] ? &handles[index] : NULL;
}

Object *any_object(Handle handle) {
    switch (handle) {
    case THIS_PROCESS: return &process;
    case THIS_THREAD: return running_thread;
    case STANDARD_INPUT: return &input;
    case STANDARD_OUTPUT:
    case STANDARD_ERROR: return &output;
    }
    Object **entry = entry_of(handle);
    return entry ? *entry : (fail(ERROR_INVALID_HANDLE), NULL);
}

Object *object_of(Handle handle, Kind kind) {
    Object *object = any_object(handle);
    return object && object->kind == kind ? object : (fail(ERROR_INVALID_HANDLE), NULL);
}

int WINAPI CloseHandle(Handle handle) {
    Object **entry = entry_of(handle);
    if (!entry) return any_object(handle) != NULL;
    release_object(*entry);
    *entry = NULL;
    return true;
}

int WINAPI DuplicateHandle(Handle from_process, Handle handle, Handle to_process, Handle *copy,
                           uint32_t access, int inherits, uint32_t options) {
    Object *object = any_object(handle);
    if (!object) return false;
    if (copy) *copy = new_handle(object);
    if (options & DUPLICATE_CLOSE_SOURCE) CloseHandle(handle);
    return true;
}

int WINAPI GetHandleInformation(Handle handle, uint32_t *flags) {
    if (!any_object(handle)) return false;
    *flags = 0;
    return true;
}

Handle WINAPI GetStdHandle(uint32_t which) {
    uint32_t index = -10 - which;
    return index < 3 ? STANDARD_INPUT + 4 * index : (fail(ERROR_INVALID_HANDLE), INVALID_HANDLE);
}

uint32_t WINAPI SetHandleCount(uint32_t count) { return count; }
