/* KERNEL32's own helpers for text, memory and numbers, for programs with no C runtime. */
#include "runtime.h"

void WINAPI RtlMoveMemory(void *to, const void *from, size_t size) { memmove(to, from, size); }
void WINAPI RtlFillMemory(void *to, size_t size, int value) { memset(to, value, size); }
void WINAPI RtlZeroMemory(void *to, size_t size) { memset(to, 0, size); }

/* Halves round away from zero. Dividing by zero and overflowing both give -1. */
int WINAPI MulDiv(int a, int b, int divisor) {
    if (!divisor) return -1;
    int64_t product = (int64_t)a * b, by = divisor;
    if (by < 0) product = -product, by = -by;
    int64_t result = (product + (product < 0 ? -(by / 2) : by / 2)) / by;
    return result > INT32_MAX || result < -INT32_MAX ? -1 : result;
}

static unsigned unit(const void *text, size_t at, bool is_wide) {
    return is_wide ? ((const wchar_t *)text)[at] : ((const uint8_t *)text)[at];
}

static int order(int a, int b) { return (a > b) - (a < b); }
static bool is_skipped(unsigned c) { return c == '\'' || c == '-'; }

static int weight(unsigned c) {
    static const char marks[] = " \t\n\v\f\r!\"#$%&()*,./:;?@[\\]^_`{|}~+<=>";
    if (!c) return 0;
    const char *mark = c < 0x80 ? strchr(marks, c) : NULL;
    if (mark) return 1 + (mark - marks);
    if (c >= 0x80 || !(isalpha(c) || isdigit(c)))
        tgen_unsupported("lstrcmp's order for characters that are not printable ASCII");
    return 0x100 + tolower(c);
}

/* Windows' word order: by letters, then lower case first, then by hyphens and apostrophes. */
static int compare(const void *left, const void *right, bool is_wide, bool minds_case) {
    if (!left || !right) return order(!!left, !!right);
    int by_case = 0, by_skipped = 0;
    for (size_t i = 0, j = 0;;) {
        unsigned a = unit(left, i, is_wide), b = unit(right, j, is_wide);
        if (a == b) {
            if (!a) return minds_case && by_case ? by_case : by_skipped;
            i++, j++;
        } else if (is_skipped(a) || is_skipped(b)) {
            if (!by_skipped) by_skipped = order(is_skipped(a) ? a : 0, is_skipped(b) ? b : 0);
            i += is_skipped(a), j += is_skipped(b);
        } else {
            if (weight(a) != weight(b)) return order(weight(a), weight(b));
            if (!by_case) by_case = order(b, a);
            i++, j++;
        }
    }
}

#define BOTH_FORMS(A, Char, length, is_wide)                                                   \
    int WINAPI lstrlen##A(const Char *text) { return text ? length(text) : 0; }                \
    Char *WINAPI lstrcpyn##A(Char *to, const Char *from, size_t room) {                        \
        if (room && (!to || !from)) return fail(ERROR_INVALID_PARAMETER), NULL;                \
        size_t at = 0;                                                                         \
        for (; at + 1 < room && from[at]; at++) to[at] = from[at];                             \
        if (room) to[at] = 0;                                                                  \
        return to;                                                                             \
    }                                                                                          \
    Char *WINAPI lstrcpy##A(Char *to, const Char *from) {                                      \
        if (!to || !from) return fail(ERROR_INVALID_PARAMETER), NULL;                          \
        return memmove(to, from, (length(from) + 1) * sizeof *to);                             \
    }                                                                                          \
    Char *WINAPI lstrcat##A(Char *to, const Char *from) {                                      \
        return lstrcpy##A(to + lstrlen##A(to), from) ? to : NULL;                              \
    }                                                                                          \
    int WINAPI lstrcmp##A(Char *a, Char *b) { return compare(a, b, is_wide, true); }           \
    int WINAPI lstrcmpi##A(Char *a, Char *b) { return compare(a, b, is_wide, false); }

BOTH_FORMS(A, char, strlen, false)
BOTH_FORMS(W, wchar_t, wcslen, true)
