/* What the runtime's files share. exports.def lists what guests can import. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WINAPI __stdcall
#define HOST __declspec(dllimport) _Noreturn

typedef uint32_t __attribute__((aligned(1), may_alias)) Word;
#define WORD(address) (*(Word *)(address))

/* Served by the host. Each stops the guest with a fault. */
HOST void tgen_heap_exhausted(uint64_t wanted, size_t heap_size);
HOST void tgen_invalid_free(const void *pointer);
HOST void tgen_invalid_argument(const char *function);
HOST void tgen_unsupported(const char *what);
HOST void tgen_too_many(size_t limit, const char *what);

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define WITH_VALUES(last, call) \
    va_list values;             \
    va_start(values, last);     \
    return call

/* The fields that compiled code reads through FS. */
typedef struct {
    struct Link *handlers; /* the innermost of the exception handlers on the stack */
    char *stack_end;
    uint32_t unused[7], id, unused_too;
    void **thread_data;
    void *process;
    uint32_t last_error;
} ThreadBlock;

static inline volatile ThreadBlock *this_thread(void) {
    ThreadBlock *block;
    __asm__("movl %%fs:0x18, %0" : "=r"(block));
    return block;
}

enum {
    ERROR_FILE_NOT_FOUND = 2,
    ERROR_PATH_NOT_FOUND = 3,
    ERROR_ACCESS_DENIED = 5,
    ERROR_INVALID_HANDLE = 6,
    ERROR_SHARING_VIOLATION = 32,
    ERROR_FILE_EXISTS = 80,
    ERROR_INVALID_PARAMETER = 87,
    ERROR_FOLDER_NOT_EMPTY = 145,
    ERROR_ALREADY_EXISTS = 183,
};

/* Sets what GetLastError gives, and is false, as most of KERNEL32 is when it fails. */
static inline int fail(uint32_t error) {
    this_thread()->last_error = error;
    return false;
}

/* 2013-07-02 00:00 UTC. A moving clock would make a chunk depend on when it was asked for. */
enum { UNIX_TIME = 1372723200 };
void WINAPI GetSystemTimeAsFileTime(void *time);

/* What each thread has for itself, and a new one starts afresh. */
enum { TLS_SLOTS = 128 };
extern void **slot_values;
extern uint32_t rand_state;

void *malloc(size_t size);
void *calloc(size_t count, size_t size);
void *realloc(void *pointer, size_t size);
void free(void *pointer);
size_t _msize(void *pointer);
void *_expand(void *pointer, size_t size);
void *aligned_zeros(uint64_t size, size_t alignment);
void _aligned_free(void *pointer);

void *memcpy(void *to, const void *from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int value, size_t size);
int memcmp(const void *left, const void *right, size_t size);
int strcmp(const char *a, const char *b);
int strncmp(const char *a, const char *b, size_t limit);
int _strnicmp(const char *a, const char *b, size_t limit);
size_t strlen(const char *text);
size_t strnlen(const char *text, size_t limit);
char *strchr(const char *text, int c);
size_t wcslen(const wchar_t *text);

int isspace(int c);
int isdigit(int c);
int isalpha(int c);
int tolower(int c);
int toupper(int c);

enum { ENOENT = 2, EBADF = 9, EACCES = 13, EEXIST = 17, EINVAL = 22, ERANGE = 34 };
enum { ENOTEMPTY = 41, EILSEQ = 42 };
extern int errno;
