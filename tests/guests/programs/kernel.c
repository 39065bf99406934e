/* KERNEL32's files, settings, waits, threads and text, and the helpers for 64-bit numbers. */
#include <locale.h>
#include <process.h>
#include <stdlib.h>
#include <wctype.h>

#include "show.h"

static char text[300];
static wchar_t wide[300];
static DWORD done;

#define OPEN(name, access, how) CreateFileA(name, access, FILE_SHARE_READ, NULL, how, 0, NULL)

static void files(void) {
    FAILS(OPEN("data/none", GENERIC_READ, OPEN_EXISTING));
    FAILS(OPEN("none/none", GENERIC_READ, OPEN_EXISTING));
    FAILS(OPEN("data", GENERIC_READ, OPEN_EXISTING));
    FAILS(OPEN("data/World.ini", GENERIC_WRITE, CREATE_NEW));
    HANDLE file = CreateFileW(L"Data\\BIG.bin", GENERIC_READ, 1, NULL, OPEN_EXISTING, 0, NULL);
    LARGE_INTEGER place, back = {.QuadPart = -4};
    SHOW(GetFileType(file)), SHOW(GetFileSizeEx(file, &place)), SHOW(place.QuadPart);
    SHOW(SetFilePointer(file, 20000, NULL, FILE_BEGIN)), SHOW(ReadFile(file, text, 6, &done, NULL));
    show_bytes(text, done);
    SHOW(SetFilePointerEx(file, back, &place, FILE_END)), SHOW(place.QuadPart);
    SHOW(ReadFile(file, text, 9, &done, NULL)), SHOW(done);
    SHOW(ReadFile(file, text, 3, &done, &(OVERLAPPED){.Offset = 5})), show_bytes(text, done);
    FAILS((int)SetFilePointer(file, -1, NULL, FILE_BEGIN));
    FAILS(WriteFile(file, "x", 1, &done, NULL));
    HANDLE mapping = CreateFileMappingW(file, NULL, PAGE_READONLY, 0, 0, NULL);
    char *view = MapViewOfFile(mapping, FILE_MAP_READ, 0, 65536, 0);
    show_bytes(view + 100, 8);
    SHOW(UnmapViewOfFile(view)), SHOW(CloseHandle(mapping)), SHOW(CloseHandle(file));
    FAILS(CloseHandle(file));

    SHOW(CreateDirectoryA("out", NULL)), FAILS(CreateDirectoryW(L"OUT", NULL));
    file = OPEN("out/b.sav", GENERIC_READ | GENERIC_WRITE, CREATE_ALWAYS);
    SHOW(WriteFile(file, "abcdef", 6, &done, NULL)), SHOW(FlushFileBuffers(file));
    SHOW(SetFilePointer(file, 2, NULL, FILE_BEGIN)), SHOW(SetEndOfFile(file));
    FAILS(DeleteFileA("out/b.sav")), CloseHandle(file);
    file = OPEN("out/b.sav", FILE_APPEND_DATA, OPEN_ALWAYS);
    SHOW(GetLastError()), WriteFile(file, "z", 1, &done, NULL), CloseHandle(file);
    CloseHandle(OPEN("out/A\xe9", GENERIC_WRITE, CREATE_NEW));
    WIN32_FILE_ATTRIBUTE_DATA facts;
    SHOW(GetFileAttributesExA("out/b.sav", 0, &facts)), SHOW(facts.nFileSizeLow);
    SHOW(GetFileAttributesExW(L"out", 0, &facts)), SHOW(facts.dwFileAttributes);
    SHOW(GetFileAttributesA("out/b.sav")), FAILS((int)GetFileAttributesW(L"out/c"));

    const char *patterns[] = {"out/*", "out/*.*", "OUT\\*.SAV", "data/???.bin", "out/c*", "no/*"};
    for (int at = 0; at < 6; at++) {
        WIN32_FIND_DATAA found;
        HANDLE search = FindFirstFileA(patterns[at], &found);
        for (BOOL more = search != INVALID_HANDLE_VALUE; more; more = FindNextFileA(search, &found))
            printf("%s %lu, ", found.cFileName, found.nFileSizeLow);
        printf("then %lu\n", GetLastError());
        if (search != INVALID_HANDLE_VALUE) FindClose(search);
    }
    WIN32_FIND_DATAW found;
    HANDLE search = FindFirstFileW(L"out/a*", &found);
    show_bytes(found.cFileName, 6), SHOW(FindNextFileW(search, &found)), SHOW(FindClose(search));
    SHOW(FindClose(FindFirstFileExW(L"data/*.ini", 0, &found, 0, NULL, 0)));
    SHOW(FindClose(FindFirstFileExA("data/*.ini", 0, &found, 0, NULL, 0)));

    FAILS(MoveFileA("out/b.sav", "out/a\xe9")), FAILS(MoveFileExW(L"none", L"other", 0));
    SHOW(MoveFileExA("out/b.sav", "out/a\xe9", MOVEFILE_REPLACE_EXISTING));
    SHOW(MoveFileW(L"out", L"moved")), FAILS(RemoveDirectoryA("moved"));
    SHOW(SetCurrentDirectoryW(L"moved")), FAILS(SetCurrentDirectoryA("none"));
    char *last;
    DWORD folder = GetCurrentDirectoryA(sizeof text, text);
    SHOW(GetCurrentDirectoryW(0, NULL) - folder), SHOW(GetFullPathNameW(L"a", 300, wide, NULL) - folder);
    SHOW(GetFullPathNameA("x/../y/z.txt", sizeof text, text, &last) - folder);
    TEXT_OF(text + folder), TEXT_OF(last);
    SHOW(DeleteFileW(L"a\xe9")), SHOW(SetCurrentDirectoryA("..")), SHOW(RemoveDirectoryW(L"moved"));
}

static void settings(void) {
    const char *file = ".\\data\\World.ini", *keys[] = {"SEA", "scale", "name", "mask", "deep", "no"};
    for (int at = 0; at < 6; at++) {
        SHOW(GetPrivateProfileStringA("terrain", keys[at], "else ", text, 99, file)), TEXT_OF(text);
        SHOW((int)GetPrivateProfileIntA("Terrain", keys[at], -1, file));
    }
    const char *lists[][2] = {{NULL, NULL}, {"terrain", NULL}, {"terrain", "name"}, {"no", NULL}};
    for (int at = 0; at < 4; at++) {
        for (int room = 6; room < 60; room += 50) {
            done = GetPrivateProfileStringA(lists[at][0], lists[at][1], "", text, room, file);
            show_bytes(text, done + 1);
        }
    }
    SHOW(GetPrivateProfileStringW(L"other", L"a", NULL, wide, 9, L"./data/world.ini"));
    show_bytes(wide, 6);
    SHOW(GetPrivateProfileIntW(L"terrain", L"sea", 9, L"./none.ini"));
}

static void waits(void) {
    HANDLE event = CreateEventA(NULL, FALSE, TRUE, "tgen-test"), copy;
    HANDLE both[] = {CreateEventW(NULL, TRUE, FALSE, NULL), CreateSemaphoreW(NULL, 1, 2, NULL)};
    SHOW(WaitForSingleObject(event, 0)), SHOW(WaitForSingleObjectEx(event, 1, FALSE));
    HANDLE same = CreateEventW(NULL, FALSE, FALSE, L"tgen-test");
    SHOW(GetLastError()), SHOW(SetEvent(same)), SHOW(WaitForSingleObject(event, INFINITE));
    SHOW(WaitForMultipleObjects(2, both, TRUE, 0)), SHOW(WaitForMultipleObjects(2, both, FALSE, 0));
    LONG before;
    SHOW(ReleaseSemaphore(both[1], 2, &before)), SHOW(before), FAILS(ReleaseSemaphore(both[1], 1, 0));
    SHOW(SetEvent(both[0])), SHOW(WaitForMultipleObjects(2, both, TRUE, INFINITE));
    SHOW(ResetEvent(both[0])), SHOW(WaitForSingleObject(both[0], 0));
    FAILS(CreateSemaphoreA(NULL, 3, 2, NULL)), FAILS(CreateMutexA(NULL, FALSE, "tgen-test"));
    HANDLE mutex = CreateMutexW(NULL, TRUE, NULL), self = GetCurrentProcess();
    SHOW(DuplicateHandle(self, mutex, self, &copy, 0, FALSE, 3));
    SHOW(ReleaseMutex(copy)), FAILS(ReleaseMutex(copy)), FAILS(SetEvent(copy));
    SHOW(GetHandleInformation(copy, &done)), SHOW(done);
}

static DWORD slot, first_id;
static __thread int own = 5;

static DWORD WINAPI work(void *argument) {
    SHOW(GetCurrentThreadId() != first_id), SHOW((int)TlsGetValue(slot)), SHOW(own++), SHOW(rand());
    TlsSetValue(slot, argument);
    if ((int)argument == 2) ExitThread(22);
    if ((int)argument == 3) _endthreadex(33);
    return 11;
}

static void work_and_signal(void *event) { SetEvent(event), _endthread(); }

static BOOL WINAPI once(INIT_ONCE *state, void *count, void **result) { return ++*(int *)count; }

static void threads(void) {
    first_id = GetCurrentThreadId(), slot = TlsAlloc(), own = 9;
    TlsSetValue(slot, (void *)7), srand(4);
    for (int way = 1; way <= 3; way++) {
        HANDLE thread = way < 3 ? CreateThread(NULL, 0, work, (void *)way, CREATE_SUSPENDED, NULL)
                                : (HANDLE)_beginthreadex(NULL, 0, (void *)work, (void *)way, 4, NULL);
        GetExitCodeThread(thread, &done), SHOW(done);
        SHOW(SetThreadPriority(thread, 1)), SHOW(GetThreadPriority(thread));
        DWORD suspended = ResumeThread(thread), waited = WaitForSingleObject(thread, INFINITE);
        SHOW(suspended), SHOW(waited), GetExitCodeThread(thread, &done), SHOW(done);
    }
    SHOW((int)TlsGetValue(slot)), SHOW(own), SHOW(rand());
    HANDLE event = CreateEventA(NULL, FALSE, FALSE, NULL);
    _beginthread(work_and_signal, 0, event);
    SHOW(WaitForSingleObject(event, INFINITE));
    INIT_ONCE state = {0};
    int count = 0;
    for (int at = 0; at < 2; at++) SHOW(InitOnceExecuteOnce(&state, once, &count, NULL));
    SHOW(count);
}

static void code_pages(void) {
    const UINT pages[] = {CP_ACP, CP_OEMCP, CP_UTF8, 850, 28591};
    SHOW(GetACP()), SHOW(GetOEMCP()), SHOW(AreFileApisANSI()), SHOW(IsDBCSLeadByte(0x81));
    for (int at = 0; at < 5; at++) {
        CPINFO info;
        SHOW(GetCPInfo(pages[at], &info)), SHOW(info.MaxCharSize), SHOW(IsValidCodePage(pages[at]));
        SHOW(IsDBCSLeadByteEx(pages[at], 0xC3));
        int count = MultiByteToWideChar(pages[at], 0, "a\xc3\xa9\xf0\x9f\x8c\x8d\x81", -1, wide, 99);
        show_bytes(wide, 2 * count);
        count = WideCharToMultiByte(pages[at], 0, L"a\xe9\x4e16", 3, text, 99, NULL, NULL);
        show_bytes(text, count);
    }
    BOOL replaced;
    SHOW(WideCharToMultiByte(CP_ACP, 0, L"\x20ac\x4e16", 2, text, 9, "#", &replaced));
    show_bytes(text, 2), SHOW(replaced);
    SHOW(MultiByteToWideChar(CP_UTF8, 0, "abc", -1, NULL, 0));
    FAILS(MultiByteToWideChar(CP_UTF8, 0, "abc", -1, wide, 2));
    FAILS(MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, "\xff", 1, wide, 2));
    FAILS(MultiByteToWideChar(CP_ACP, 0, "abc", 0, wide, 2));
    wchar_t all[128];
    for (int at = 0; at < 128; at++) all[at] = at;
    SHOW(GetStringTypeW(CT_CTYPE1, all, 128, wide)), show_bytes(wide, 256);
    SHOW(GetStringTypeW(CT_CTYPE1, L"\xe9\xc9\x3b1\xbf", 4, wide)), show_bytes(wide, 8);
    SHOW(LCMapStringW(0x409, LCMAP_UPPERCASE, L"a\xe9\xdf\xff", -1, wide, 9)), show_bytes(wide, 10);
    SHOW(LCMapStringEx(L"", LCMAP_UPPERCASE, L"\x3b1", 1, wide, 9, 0, 0, 0)), show_bytes(wide, 2);
    SHOW(LCMapStringA(0x409, LCMAP_LOWERCASE, "A\xc9\x8a", 3, text, 9)), show_bytes(text, 3);
}

static void locale(void) {
    TEXT_OF(localeconv()->decimal_point), SHOW(localeconv()->frac_digits);
    SHOW(strcoll("a", "B") > 0), SHOW(wcscoll(L"a", L"b") < 0), SHOW(strxfrm(text, "abc", 9));
    for (const wchar_t *c = L"aZ5 _\xe9"; *c; c++)
        printf("%d%d%d%d%d %x\n", !!iswalnum(*c), !!iswalpha(*c), !!iswdigit(*c), !!iswspace(*c),
               !!iswctype(*c, _PUNCT), *c < 128 ? towlower(*c) << 8 | towupper(*c) : 0);
    SHOW(mbstowcs(wide, "a\xe9", 9)), show_bytes(wide, 6);
    SHOW(wcstombs(text, L"a\xe9", 9)), FAILS_IN_C((int)wcstombs(text, L"\x4e16", 9));
}

static void *helper(const char *name) { return GetProcAddress(LoadLibraryA("ntdll"), name); }

static void long_numbers(void) {
    const long long values[] = {7, -7, 0x123456789ABCLL, -0x7FFFFFFFFFFFFFFFLL, 1LL << 32};
    const char *names[] = {"_alldiv", "_allrem", "_aulldiv", "_aullrem", "_allmul"};
    for (int at = 0; at < 25; at++) {
        long long a = values[at / 5], b = values[at % 5];
        for (int name = 0; name < 5; name++)
            printf("%llx ", ((long long WINAPI (*)(long long, long long))helper(names[name]))(a, b));
        putchar('\n');
    }
    const char *shifts[] = {"_allshl", "_allshr", "_aullshr"};
    for (int at = 0; at < 15; at++) {
        long long value = 0x8123456789ABCDEFLL;
        int by = (int[]){1, 5, 32, 37, 63}[at % 5];
        __asm__ volatile("call *%2" : "+A"(value), "+c"(by) : "S"(helper(shifts[at / 5])) : "memory");
        printf("%llx\n", value);
    }
}

EXPORT int main(void) {
    files();
    settings();
    waits();
    threads();
    code_pages();
    locale();
    long_numbers();
    return 0;
}
