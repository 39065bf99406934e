/* A process with no environment, a clock that stands still, and no end. */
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

/* Handlers are kept and never called, since nothing sends a signal. */
void *signal(unsigned number, void *handler) {
    static void *handlers[23];
    if (number >= COUNT(handlers)) return errno = EINVAL, (void *)-1;
    void *previous = handlers[number];
    handlers[number] = handler;
    return previous;
}

/* The computer started a minute before UNIX_TIME. */
enum { UPTIME_MS = 60000, COUNTS_A_SECOND = 10000000 };

int64_t _time64(int64_t *copy) { return copy ? *copy = UNIX_TIME : UNIX_TIME; }
int32_t _time32(int32_t *copy) { return copy ? *copy = UNIX_TIME : UNIX_TIME; }
int32_t clock(void) { return UPTIME_MS; }
uint64_t WINAPI GetTickCount64(void) { return UPTIME_MS; }
void WINAPI Sleep(uint32_t milliseconds) {}

void WINAPI GetSystemTimeAsFileTime(void *time) {
    const uint64_t seconds_from_1601_to_1970 = 11644473600;
    *(uint64_t *)time = (seconds_from_1601_to_1970 + UNIX_TIME) * COUNTS_A_SECOND;
}

int WINAPI QueryPerformanceFrequency(uint64_t *frequency) {
    *frequency = COUNTS_A_SECOND;
    return true;
}

int WINAPI QueryPerformanceCounter(uint64_t *count) {
    *count = (uint64_t)UPTIME_MS * COUNTS_A_SECOND / 1000;
    return true;
}

void *__thiscall lockit(void *self, int kind) { return self; }
