/* KERNEL32's helpers for text and numbers, and the functions that differ from one DLL to the next. */
#include <setjmp.h>
#include <stdlib.h>

#include "show.h"

static char text[MAX_PATH];
static wchar_t wide[MAX_PATH];

static void strings(void) {
    for (int room = 0; room < 7; room += 2) TEXT_OF(lstrcpynA(lstrcpyA(text, "old"), "hill", room));
    TEXT_OF(lstrcatA(text, "s")), SHOW(lstrlenA(text)), SHOW(lstrlenA(NULL));
    FAILS(lstrcpyA(text, NULL)), FAILS(lstrcatA(NULL, "a")), FAILS(lstrcpynA(text, NULL, 2));
    lstrcatW(lstrcpynW(lstrcpyW(wide, L"old"), L"\x100mountains", 5), L"!"), show_bytes(wide, 14);
    SHOW(lstrlenW(wide)), SHOW(lstrcmpW(wide, wide)), SHOW(lstrcmpW(L"a", L"B"));
    SHOW(lstrcmpiW(L"Sea", L"sEA")), SHOW(lstrcmpA(NULL, "")), SHOW(lstrcmpiA("", NULL));
    const char *words[] = {"",    "a",     "A",    "ab",    "aB",   "Ab",   "b",    "co-op", "coop",
                           "Coop", "co'op", "c-oop", "coop-", "co op", "co_op", "a10", "a9",   "-a",
                           "--a", "a\tb",  "cop",  "-",     "c-o-op", "c'oop"};
    int count = sizeof words / sizeof *words;
    for (int a = 0; a < count; a++, putchar('\n'))
        for (int b = 0; b < count; b++)
            printf("%c%c ", "<=>"[lstrcmpA(words[a], words[b]) + 1],
                   "<=>"[lstrcmpiA(words[a], words[b]) + 1]);
    for (char a = ' '; a <= '~'; a++, putchar('\n'))
        for (char b = ' '; b <= '~'; b++) putchar("<=>"[lstrcmpA((char[2]){a}, (char[2]){b}) + 1]);
}

static void *function(const char *dll, const char *name) {
    return GetProcAddress(LoadLibraryA(dll), name);
}

static void memory(void) {
    void(WINAPI * move)(void *, void *, int) = function("kernel32", "RtlMoveMemory");
    void(WINAPI * fill)(void *, int, int) = function("kernel32", "RtlFillMemory");
    void(WINAPI * zero)(void *, int) = function("kernel32", "RtlZeroMemory");
    fill(text, 8, 3), zero(text + 1, 2), move(text + 2, text, 5), show_bytes(text, 8);
}

static void folders(void) {
    DWORD length = GetTempPathA(MAX_PATH, text);
    SHOW(length == strlen(text) && text[length - 1] == '\\'), SHOW(GetTempPathA(1, text) > length);
    SHOW(GetTempPathW(MAX_PATH, wide) == length), SHOW(GetFileAttributesW(wide) & 0x10);
    SHOW(GetWindowsDirectoryA(text, MAX_PATH)), TEXT_OF(_strlwr(text));
    SHOW(GetSystemDirectoryA(text, MAX_PATH)), TEXT_OF(_strlwr(text));
    SHOW(GetWindowsDirectoryW(wide, 3)), SHOW(GetSystemDirectoryW(wide, MAX_PATH));
}

static void numbers(void) {
    const int values[] = {0, 1, -1, 2, -2, 7, -7, 65536, 0x7FFFFFFF, -0x7FFFFFFF};
    for (int at = 0; at < 1000; at++)
        printf("%d%c", MulDiv(values[at / 100], values[at / 10 % 10], values[at % 10]),
               at % 10 < 9 ? ' ' : '\n');
    const char *dlls[] = {"ntdll", "msvcrt", "msvcr110", "ucrtbase", "api-ms-win-crt-convert-l1-1-0"};
    const char *integers[] = {" +12x", "2147483648", "-4294967301", "18446744073709551621"};
    const char *reals[] = {"0x1.8p1!", "-0x.8", "0xg", "-Infinity", "infi", "NaNs", "nan(", "1e"};
    for (int dll = 0; dll < 5; dll++) {
        int (*to_int)(const char *) = function(dlls[dll], "atoi");
        int (*to_long)(const char *) = function(dlls[dll], "atol");
        long long (*to_64)(const char *) = function(dlls[dll], "_atoi64");
        for (int at = 0; at < 4; at++)
            printf("%s %d %d %lld\n", dlls[dll], to_int(integers[at]), to_long(integers[at]),
                   to_64(integers[at]));
        for (int at = 0; dll && at < 8; at++) {
            double (*to_real)(const char *, char **) = function(dlls[dll], "strtod");
            char *end;
            double value = to_real(reals[at], &end);
            printf("%s %s: %g, %d\n", dlls[dll], reals[at], value, end - reals[at]);
        }
    }
    SHOW(atoi("3000000000")), SHOW(((double (*)(char *))function("msvcrt", "atof"))("1.5d2"));
}

static jmp_buf back;

static int on_leaving(EXCEPTION_RECORD *record) {
    printf("unwinding: %lu\n", record->ExceptionFlags & 2);
    return ExceptionContinueSearch;
}

/* What Visual C++ makes of a function with a destructor or a __finally. */
static __attribute__((noinline)) void leave_by_longjmp(void) {
    void *volatile link[2] = {(void *)__readfsdword(0), on_leaving};
    __writefsdword(0, (DWORD)link);
    longjmp(back, 1);
}

EXPORT int main(void) {
    if (!setjmp(back)) leave_by_longjmp();
    strings();
    memory();
    folders();
    numbers();
    return 0;
}
