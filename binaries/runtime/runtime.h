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

/* Served by tgen/emulator/runtime.py. Each stops the guest with a fault. */
HOST void tgen_heap_exhausted(uint64_t wanted, size_t heap_size);
HOST void tgen_invalid_free(const void *pointer);
HOST void tgen_invalid_argument(const char *function);
HOST void tgen_unsupported(const char *what);

void *malloc(size_t size);
void *calloc(size_t count, size_t size);
void *realloc(void *pointer, size_t size);
void free(void *pointer);
size_t _msize(void *pointer);
void *_expand(void *pointer, size_t size);
void *aligned_zeros(uint64_t size, size_t alignment);
void _aligned_free(void *pointer);
bool is_on_heap(const void *pointer);

void *memcpy(void *to, const void *from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int value, size_t size);
int memcmp(const void *left, const void *right, size_t size);
int strcmp(const char *a, const char *b);
size_t strlen(const char *text);
size_t strnlen(const char *text, size_t limit);

int isspace(int c);
int isdigit(int c);
int isalpha(int c);
int tolower(int c);
int toupper(int c);

enum { ERANGE = 34 };
extern int errno;
