/* The printf family. Formatting is rare, so the host does it; console output goes to its log. */
#include "files.h"

/* Each gives the whole text's length. The first two write what fits, and no NUL. */
__declspec(dllimport) size_t tgen_format(char *to, size_t room, const char *format, va_list values,
                                         int exponent_digits);
__declspec(dllimport) size_t tgen_format_wide(wchar_t *to, size_t room, const wchar_t *format,
                                              va_list values, int exponent_digits, int s_is_wide);
__declspec(dllimport) size_t tgen_print(const char *format, va_list values, int exponent_digits);

/* The options that Visual C++ 2015 and later pass, and what older versions always did. */
enum { FULL_HAS_NO_NUL = 1, C99_LENGTH = 2, S_IS_WIDE = 4, LONG_EXPONENTS = 16 };
enum { OLD = FULL_HAS_NO_NUL | S_IS_WIDE | LONG_EXPONENTS };

static int exponent_digits(uint64_t options) { return options & LONG_EXPONENTS ? 3 : 2; }

/* Ends a text of `length` characters, each of `width` bytes, and gives its function's result. */
static int finish(uint64_t options, char *to, size_t width, size_t room, size_t length) {
    if (!to) return length;
    if (length < room) {
        memset(to + length * width, 0, width);
        return length;
    }
    if (options & FULL_HAS_NO_NUL) return length == room ? (int)length : -1;
    if (room) memset(to + (room - 1) * width, 0, width);
    return options & C99_LENGTH ? (int)length : -1;
}

int __stdio_common_vsprintf(uint64_t options, char *to, size_t room, const char *format,
                            void *locale, va_list values) {
    size_t length = tgen_format(to, to ? room : 0, format, values, exponent_digits(options));
    return finish(options, to, 1, room, length);
}

int __stdio_common_vswprintf(uint64_t options, wchar_t *to, size_t room, const wchar_t *format,
                             void *locale, va_list values) {
    size_t length = tgen_format_wide(to, to ? room : 0, format, values, exponent_digits(options),
                                     options & S_IS_WIDE);
    return finish(options, (char *)to, sizeof *to, room, length);
}

int _vsnwprintf(wchar_t *to, size_t room, const wchar_t *format, va_list values) {
    return __stdio_common_vswprintf(OLD, to, room, format, NULL, values);
}

int _snwprintf(wchar_t *to, size_t room, const wchar_t *format, ...) {
    WITH_VALUES(format, _vsnwprintf(to, room, format, values));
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

int __stdio_common_vfprintf(uint64_t options, FILE *file, const char *format, void *locale,
                            va_list values) {
    int digits = exponent_digits(options);
    if (is_console(file)) return tgen_print(format, values, digits);
    char line[512], *text = line;
    size_t length = tgen_format(line, sizeof line, format, values, digits);
    if (length > sizeof line) tgen_format(text = malloc(length), length, format, values, digits);
    bool is_written = fwrite(text, 1, length, file) == length;
    if (text != line) free(text);
    return is_written ? (int)length : -1;
}

int vfprintf(FILE *file, const char *format, va_list values) {
    return __stdio_common_vfprintf(OLD, file, format, NULL, values);
}

int fprintf(FILE *file, const char *format, ...) {
    WITH_VALUES(format, vfprintf(file, format, values));
}

int vprintf(const char *format, va_list values) { return vfprintf(&_iob[1], format, values); }
int printf(const char *format, ...) { WITH_VALUES(format, vprintf(format, values)); }
int puts(const char *text) { return printf("%s\n", text); }
void WINAPI OutputDebugStringA(const char *text) { printf("%s", text); }
void WINAPI OutputDebugStringW(const wchar_t *text) { printf("%ls", text); }
