/* A process with one thread, no environment, a clock that stands still, and no end. */
#include "runtime.h"

int errno;
int *_errno(void) { return &errno; }

void _initterm(void (**entry)(void), void (**end)(void)) {
    for (; entry < end; entry++)
        if (*entry) (*entry)();
}

int _initterm_e(int (**entry)(void), int (**end)(void)) {
    int error = 0;
    for (; entry < end && !error; entry++)
        if (*entry) error = (*entry)();
    return error;
}

/* Exported under many cdecl names, whose callers pop the arguments: locks that nobody contends for,
 * handlers for an exit that never comes, and look-ups in an empty environment. */
int nothing_to_do(void) { return 0; }
void *first_argument(void *argument) { return argument; }

const char *setlocale(int category, const char *name) {
    return !name || !*name || !strcmp(name, "C") ? "C" : NULL;
}

/* 2013-07-02 00:00 UTC, a minute after the computer started. A moving clock would make a chunk
 * depend on when it was asked for. */
enum { UNIX_TIME = 1372723200, UPTIME_MS = 60000, COUNTS_A_SECOND = 10000000 };

int64_t _time64(int64_t *copy) { return copy ? *copy = UNIX_TIME : UNIX_TIME; }
int32_t _time32(int32_t *copy) { return copy ? *copy = UNIX_TIME : UNIX_TIME; }
int32_t clock(void) { return UPTIME_MS; }
uint64_t WINAPI GetTickCount64(void) { return UPTIME_MS; }
void WINAPI Sleep(uint32_t milliseconds) {}

void WINAPI GetSystemTimeAsFileTime(uint64_t *time) {
    const uint64_t seconds_from_1601_to_1970 = 11644473600;
    *time = (seconds_from_1601_to_1970 + UNIX_TIME) * COUNTS_A_SECOND;
}

int WINAPI QueryPerformanceFrequency(uint64_t *frequency) {
    *frequency = COUNTS_A_SECOND;
    return true;
}

int WINAPI QueryPerformanceCounter(uint64_t *count) {
    *count = (uint64_t)UPTIME_MS * COUNTS_A_SECOND / 1000;
    return true;
}

/* std::exception. Its constructors run just before a throw, which reports the text. */
typedef struct {
    void *vtable;
    const char *text;
    bool owns_text;
} Exception;

Exception *__thiscall exception_with_text(Exception *self, const char **text) {
    *self = (Exception){.text = *text};
    return self;
}

Exception *__thiscall exception_with_literal(Exception *self, const char **text, int unused) {
    return exception_with_text(self, text);
}

void __std_exception_copy(const char **from, const char **to) { *to = *from; }

/* MinGW's guards around a function's static objects. */
int __cxa_guard_acquire(const char *guard) { return !*guard; }
void __cxa_guard_release(char *guard) { *guard = true; }

void *__thiscall lockit(void *self, int kind) { return self; }
