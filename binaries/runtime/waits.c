/* Events, semaphores and mutexes. Nothing else runs during a wait, so it ends at once or never. */
#include "objects.h"

enum { WAIT_TIMEOUT = 258, WAIT_FAILED = -1, INFINITE = -1, MOST_WAITED_FOR = 64 };
enum { ERROR_NOT_OWNER = 288, ERROR_TOO_MANY_POSTS = 298 };

HOST void tgen_endless_wait(void);

static uint64_t hash_of(const uint8_t *name, size_t step) {
    uint64_t hash = 0;
    for (unsigned c; name && (c = step == 2 ? *(const wchar_t *)name : *name); name += step)
        hash = (hash ^ c) * 0x100000001B3 + 1;
    return hash;
}

/* A name that is in use gives the object that has it. */
static Handle create(Kind kind, uint64_t name, int32_t count, int32_t most, bool resets_by_hand) {
    if (count < 0 || most < 1 || count > most) return fail(ERROR_INVALID_PARAMETER);
    for (Object *each = objects; name && each < objects + objects_used; each++) {
        if (each->kind == UNUSED || each->name != name) continue;
        if (each->kind != kind) return fail(ERROR_INVALID_HANDLE);
        this_thread()->last_error = ERROR_ALREADY_EXISTS;
        return new_handle(each);
    }
    Object *object = new_object(kind);
    object->name = name, object->count = count, object->most = most;
    object->resets_by_hand = resets_by_hand;
    this_thread()->last_error = 0;
    return new_handle(object);
}

#define CREATORS(ending, step)                                                                \
    Handle WINAPI CreateEvent##ending(void *security, int by_hand, int is_set, void *name) {  \
        return create(EVENT, hash_of(name, step), is_set != 0, 1, by_hand);                   \
    }                                                                                         \
    Handle WINAPI CreateSemaphore##ending(void *security, int count, int most, void *name) {  \
        return create(SEMAPHORE, hash_of(name, step), count, most, false);                    \
    }                                                                                         \
    Handle WINAPI CreateMutex##ending(void *security, int is_owned, void *name) {             \
        return create(MUTEX, hash_of(name, step), is_owned != 0, INT32_MAX, false);           \
    }

CREATORS(A, 1)
CREATORS(W, 2)

static int set_event(Handle handle, bool is_set) {
    Object *event = object_of(handle, EVENT);
    if (event) event->count = is_set;
    return event != NULL;
}

int WINAPI SetEvent(Handle handle) { return set_event(handle, true); }
int WINAPI ResetEvent(Handle handle) { return set_event(handle, false); }

int WINAPI ReleaseSemaphore(Handle handle, int32_t count, int32_t *previous) {
    Object *semaphore = object_of(handle, SEMAPHORE);
    if (!semaphore) return false;
    if (count < 1) return fail(ERROR_INVALID_PARAMETER);
    if (count > semaphore->most - semaphore->count) return fail(ERROR_TOO_MANY_POSTS);
    if (previous) *previous = semaphore->count;
    semaphore->count += count;
    return true;
}

int WINAPI ReleaseMutex(Handle handle) {
    Object *mutex = object_of(handle, MUTEX);
    if (!mutex) return false;
    if (!mutex->count) return fail(ERROR_NOT_OWNER);
    mutex->count--;
    return true;
}

static bool is_ready(const Object *object) {
    switch (object->kind) {
    case EVENT:
    case SEMAPHORE: return object->count > 0;
    case THREAD: return object->thread.has_ended;
    case PROCESS: return false;
    default: return true;
    }
}

static void take(Object *object) {
    if (object->kind == MUTEX) object->count++;
    if (object->kind == SEMAPHORE) object->count--;
    if (object->kind == EVENT && !object->resets_by_hand) object->count = 0;
}

int WINAPI WaitForMultipleObjects(uint32_t count, const Handle *handles, int for_all,
                                  int milliseconds) {
    if (!count || count > MOST_WAITED_FOR) return fail(ERROR_INVALID_PARAMETER), WAIT_FAILED;
    uint32_t ready = 0, first = 0;
    for (uint32_t index = 0; index < count; index++) {
        Object *object = any_object(handles[index]);
        if (!object) return WAIT_FAILED;
        if (is_ready(object) && !ready++) first = index;
    }
    if (for_all ? ready < count : !ready) {
        if (milliseconds == INFINITE) tgen_endless_wait();
        return WAIT_TIMEOUT;
    }
    for (uint32_t index = first; index < (for_all ? count : first + 1); index++)
        take(any_object(handles[index]));
    return first;
}

int WINAPI WaitForSingleObject(Handle handle, int milliseconds) {
    return WaitForMultipleObjects(1, &handle, false, milliseconds);
}

int WINAPI WaitForSingleObjectEx(Handle handle, int milliseconds, int is_alertable) {
    return WaitForSingleObject(handle, milliseconds);
}

int WINAPI SleepConditionVariableCS(void *variable, void *lock, uint32_t milliseconds) {
    tgen_endless_wait();
}
