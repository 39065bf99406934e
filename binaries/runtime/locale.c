/* The "C" locale, which is the only one, and its wide characters: each byte is its own code. */
#include "runtime.h"

/* Served by tgen/emulator/windows/runtime/code_pages.py. */
__declspec(dllimport) int tgen_character_classes(unsigned c);
int _isctype(int c, int wanted);

enum { UPPER = 1, LOWER = 2, DIGIT = 4, SPACE = 8, ALPHA = 0x103, WEOF = 0xFFFF };

const char *setlocale(int category, const char *name) {
    return !name || !*name || !strcmp(name, "C") ? "C" : NULL;
}

const void *localeconv(void) {
    static const struct {
        const char *texts[10];
        char numbers[8];
        const wchar_t *wide_texts[8];
    } conventions = {
        {".", [1 ... 9] = ""}, {[0 ... 7] = INT8_MAX}, {L".", [1 ... 7] = L""},
    };
    return &conventions;
}

/* The locale's handle or name for each category, of which "C" has none. */
const void *___lc_handle_func(void) {
    static const void *const none[6];
    return none;
}

int _configthreadlocale(int wanted) {
    enum { PER_THREAD = 1, SHARED = 2 };
    static int setting = SHARED;
    int previous = setting;
    if (wanted == PER_THREAD || wanted == SHARED) setting = wanted;
    return previous;
}

size_t strxfrm(char *to, const char *from, size_t room) {
    size_t length = strlen(from);
    memcpy(to, from, length < room ? length + 1 : room);
    return length;
}

int iswctype(wchar_t c, uint16_t wanted) {
    return c < 128 ? _isctype(c, wanted) : c == WEOF ? 0 : tgen_character_classes(c) & wanted;
}

int iswalnum(wchar_t c) { return iswctype(c, ALPHA | DIGIT); }
int iswalpha(wchar_t c) { return iswctype(c, ALPHA); }
int iswdigit(wchar_t c) { return iswctype(c, DIGIT); }
int iswspace(wchar_t c) { return iswctype(c, SPACE); }
int towlower(wchar_t c) { return tolower(c); }
int towupper(wchar_t c) { return toupper(c); }

size_t mbstowcs(wchar_t *to, const char *from, size_t room) {
    size_t length = strlen(from);
    for (size_t at = 0; to && at <= length && at < room; at++) to[at] = (uint8_t)from[at];
    return to && room < length ? room : length;
}

size_t wcstombs(char *to, const wchar_t *from, size_t room) {
    size_t at = 0;
    for (; !to || at < room; at++) {
        if (from[at] > UINT8_MAX) return errno = EILSEQ, SIZE_MAX;
        if (to) to[at] = from[at];
        if (!from[at]) break;
    }
    return at;
}

/* The errors that this runtime sets. */
const char *strerror(int error) {
    switch (error) {
    case 0: return "No error";
    case ENOENT: return "No such file or directory";
    case EBADF: return "Bad file descriptor";
    case EACCES: return "Permission denied";
    case EEXIST: return "File exists";
    case EINVAL: return "Invalid argument";
    case ERANGE: return "Result too large";
    case ENOTEMPTY: return "Directory not empty";
    case EILSEQ: return "Illegal byte sequence";
    default: return "Unknown error";
    }
}

int fprintf(void *file, const char *format, ...);
void *__acrt_iob_func(unsigned index);

void perror(const char *text) {
    bool has_text = text && *text;
    fprintf(__acrt_iob_func(2), "%s%s%s\n", has_text ? text : "", has_text ? ": " : "",
            strerror(errno));
}
