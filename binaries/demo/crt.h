// All that the program takes from the C runtime.
#pragma once
#include <stddef.h>
#include <stdint.h>

extern "C" {
void* malloc(size_t size);
void free(void* memory);
void* memcpy(void* to, const void* from, size_t size);
void* memset(void* to, int byte, size_t size);
int rand();
void srand(unsigned seed);
}

template <class T>
T* allocate(int count = 1) {
    return static_cast<T*>(malloc(count * sizeof(T)));
}

template <class T>
T* allocate_zeroed(int count = 1) {
    return static_cast<T*>(memset(allocate<T>(count), 0, count * sizeof(T)));
}
