/* str* and wcs*, in the "C" locale. */
#include "runtime.h"

enum { STRUNCATE = 80 };
#define TRUNCATE SIZE_MAX

static int order(unsigned a, unsigned b) { return (a > b) - (a < b); }

size_t strnlen(const char *text, size_t limit) {
    size_t length = 0;
    while (length < limit && text[length]) length++;
    return length;
}

size_t strlen(const char *text) { return strnlen(text, SIZE_MAX); }

int strncmp(const char *a, const char *b, size_t limit) {
    for (; limit; limit--, a++, b++)
        if (*a != *b || !*a) return order((uint8_t)*a, (uint8_t)*b);
    return 0;
}

int strcmp(const char *a, const char *b) { return strncmp(a, b, SIZE_MAX); }

int _strnicmp(const char *a, const char *b, size_t limit) {
    for (; limit; limit--, a++, b++) {
        int difference = tolower((uint8_t)*a) - tolower((uint8_t)*b);
        if (difference || !*a) return difference;
    }
    return 0;
}

int _stricmp(const char *a, const char *b) { return _strnicmp(a, b, SIZE_MAX); }

char *strcpy(char *to, const char *from) { return memcpy(to, from, strlen(from) + 1); }

char *strncpy(char *to, const char *from, size_t size) {
    size_t length = strnlen(from, size);
    memset(to + length, 0, size - length);
    return memcpy(to, from, length);
}

char *strncat(char *to, const char *from, size_t limit) {
    size_t length = strnlen(from, limit);
    char *tail = memcpy(to + strlen(to), from, length);
    tail[length] = 0;
    return to;
}

char *strcat(char *to, const char *from) { return strncat(to, from, SIZE_MAX); }

char *_strdup(const char *text) { return text ? strcpy(malloc(strlen(text) + 1), text) : NULL; }

int strncpy_s(char *to, size_t room, const char *from, size_t limit) {
    if (!to || !room || (!from && limit)) tgen_invalid_argument("strncpy_s");
    size_t length = strnlen(from, limit);
    bool fits = length < room;
    if (!fits && limit != TRUNCATE) tgen_invalid_argument("strncpy_s");
    if (!fits) length = room - 1;
    memcpy(to, from, length);
    to[length] = 0;
    return fits ? 0 : STRUNCATE;
}

int strcpy_s(char *to, size_t room, const char *from) {
    if (!to || !from || strlen(from) >= room) tgen_invalid_argument("strcpy_s");
    strcpy(to, from);
    return 0;
}

int strcat_s(char *to, size_t room, const char *from) {
    if (!to || !from || strnlen(to, room) + strlen(from) >= room) tgen_invalid_argument("strcat_s");
    strcat(to, from);
    return 0;
}

char *strchr(const char *text, int c) {
    for (; *text != (char)c; text++)
        if (!*text) return NULL;
    return (char *)text;
}

char *strrchr(const char *text, int c) {
    const char *last = NULL;
    do {
        if (*text == (char)c) last = text;
    } while (*text++);
    return (char *)last;
}

char *strstr(const char *text, const char *part) {
    for (size_t length = strlen(part); strncmp(text, part, length); text++)
        if (!*text) return NULL;
    return (char *)text;
}

size_t strspn(const char *text, const char *set) {
    size_t length = 0;
    while (text[length] && strchr(set, text[length])) length++;
    return length;
}

size_t strcspn(const char *text, const char *set) {
    size_t length = 0;
    while (!strchr(set, text[length])) length++;
    return length;
}

char *strpbrk(const char *text, const char *set) {
    text += strcspn(text, set);
    return *text ? (char *)text : NULL;
}

char *strtok_s(char *text, const char *separators, char **rest) {
    if (!text) text = *rest;
    if (!text) return NULL;
    text += strspn(text, separators);
    *rest = text + strcspn(text, separators);
    if (**rest) *(*rest)++ = 0;
    return *text ? text : NULL;
}

char *strtok(char *text, const char *separators) {
    static char *rest;
    return strtok_s(text, separators, &rest);
}

char *_strlwr(char *text) {
    for (char *c = text; *c; c++) *c = tolower(*c);
    return text;
}

char *_strupr(char *text) {
    for (char *c = text; *c; c++) *c = toupper(*c);
    return text;
}

size_t wcslen(const wchar_t *text) {
    size_t length = 0;
    while (text[length]) length++;
    return length;
}

int wcsncmp(const wchar_t *a, const wchar_t *b, size_t limit) {
    for (; limit; limit--, a++, b++)
        if (*a != *b || !*a) return order(*a, *b);
    return 0;
}

int wcscmp(const wchar_t *a, const wchar_t *b) { return wcsncmp(a, b, SIZE_MAX); }

wchar_t *wcscpy(wchar_t *to, const wchar_t *from) {
    return memcpy(to, from, (wcslen(from) + 1) * sizeof *to);
}

wchar_t *wcscat(wchar_t *to, const wchar_t *from) {
    wcscpy(to + wcslen(to), from);
    return to;
}
