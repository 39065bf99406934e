/* The printf family. Formatting is rare, so the host does it; console output goes to its log. */
#include "runtime.h"

/* Both give the whole text's length. tgen_format writes what fits, and no NUL. */
__declspec(dllimport) size_t tgen_format(char *to, size_t room, const char *format, va_list values,
                                         int exponent_digits);
__declspec(dllimport) size_t tgen_print(const char *format, va_list values, int exponent_digits);

/* The options that Visual C++ 2015 and later pass, and what older versions always did. */
enum { FULL_HAS_NO_NUL = 1, C99_LENGTH = 2, LONG_EXPONENTS = 16 };
enum { OLD = FULL_HAS_NO_NUL | LONG_EXPONENTS };

#define WITH_VALUES(last, call) \
    va_list values;             \
    va_start(values, last);     \
    return call

static int exponent_digits(uint64_t options) { return options & LONG_EXPONENTS ? 3 : 2; }

int __stdio_common_vsprintf(uint64_t options, char *to, size_t room, const char *format,
                            void *locale, va_list values) {
    size_t length = tgen_format(to, to ? room : 0, format, values, exponent_digits(options));
    if (!to) return length;
    if (length < room) {
        to[length] = 0;
        return length;
    }
    if (options & FULL_HAS_NO_NUL) return length == room ? (int)length : -1;
    if (room) to[room - 1] = 0;
    return options & C99_LENGTH ? (int)length : -1;
}

int __stdio_common_vsnprintf_s(uint64_t options, char *to, size_t room, size_t limit,
                               const char *format, void *locale, va_list values) {
    size_t used = limit < room ? limit + 1 : room;
    options &= LONG_EXPONENTS;
    int length = __stdio_common_vsprintf(options, to, used, format, locale, values);
    if (length < 0 && limit >= room && limit != SIZE_MAX) tgen_invalid_argument("sprintf_s");
    return length;
}

int __stdio_common_vsprintf_s(uint64_t options, char *to, size_t room, const char *format,
                              void *locale, va_list values) {
    return __stdio_common_vsnprintf_s(options, to, room, room, format, locale, values);
}

int _vsnprintf(char *to, size_t room, const char *format, va_list values) {
    return __stdio_common_vsprintf(OLD, to, room, format, NULL, values);
}

int _vsnprintf_s(char *to, size_t room, size_t limit, const char *format, va_list values) {
    return __stdio_common_vsnprintf_s(OLD, to, room, limit, format, NULL, values);
}

int vsprintf(char *to, const char *format, va_list values) {
    return _vsnprintf(to, SIZE_MAX, format, values);
}

int vsprintf_s(char *to, size_t room, const char *format, va_list values) {
    return _vsnprintf_s(to, room, room, format, values);
}

int sprintf(char *to, const char *format, ...) {
    WITH_VALUES(format, vsprintf(to, format, values));
}

int sprintf_s(char *to, size_t room, const char *format, ...) {
    WITH_VALUES(format, vsprintf_s(to, room, format, values));
}

int _snprintf(char *to, size_t room, const char *format, ...) {
    WITH_VALUES(format, _vsnprintf(to, room, format, values));
}

int _snprintf_s(char *to, size_t room, size_t limit, const char *format, ...) {
    WITH_VALUES(format, _vsnprintf_s(to, room, limit, format, values));
}

/* stdin, stdout and stderr. A guest can open no others. */
typedef struct {
    char opaque[32];
} FILE;

FILE _iob[3];
FILE *__iob_func(void) { return _iob; }
FILE *__acrt_iob_func(unsigned index) { return &_iob[index]; }

int __stdio_common_vfprintf(uint64_t options, FILE *file, const char *format, void *locale,
                            va_list values) {
    if (file != &_iob[1] && file != &_iob[2]) tgen_unsupported("writing to a file");
    return tgen_print(format, values, exponent_digits(options));
}

int vfprintf(FILE *file, const char *format, va_list values) {
    return __stdio_common_vfprintf(OLD, file, format, NULL, values);
}

int fprintf(FILE *file, const char *format, ...) {
    WITH_VALUES(format, vfprintf(file, format, values));
}

int vprintf(const char *format, va_list values) { return vfprintf(&_iob[1], format, values); }
int printf(const char *format, ...) { WITH_VALUES(format, vprintf(format, values)); }
int fputs(const char *text, FILE *file) { return fprintf(file, "%s", text); }
int puts(const char *text) { return printf("%s\n", text); }
void WINAPI OutputDebugStringA(const char *text) { printf("%s", text); }

int fputc(int c, FILE *file) {
    fprintf(file, "%c", c);
    return (uint8_t)c;
}

int putchar(int c) { return fputc(c, &_iob[1]); }

size_t fwrite(const char *data, size_t size, size_t count, FILE *file) {
    fprintf(file, "%.*s", size * count, data);
    return size ? count : 0;
}
