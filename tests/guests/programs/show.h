/* Each program here prints what it sees, and must print the same under tgen as under Wine. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <windows.h>

#pragma GCC diagnostic ignored "-Wpointer-to-int-cast"

#define EXPORT __declspec(dllexport)
#define SHOW(value) printf("%s = %lld\n", #value, (long long)(value))
#define TEXT_OF(value) printf("%s = [%s]\n", #value, (value))
#define FAILS(call) (SetLastError(0), SHOW(call), printf("  error %lu\n", GetLastError()))
#define FAILS_IN_C(call) (errno = 0, SHOW(call), printf("  errno %d\n", errno))

static inline void show_bytes(const void *data, int size) {
    for (int at = 0; at < size; at++) printf("%02x", ((const unsigned char *)data)[at]);
    putchar('\n');
}
