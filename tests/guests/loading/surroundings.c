/* Asks Windows for what a whole game does: late imports, timers, arguments and files. */
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

#define EXPORT __declspec(dllexport) int *

static int cell;
static int(WINAPI *start)(int, void *);

EXPORT look_up(void) {
    start = (void *)GetProcAddress(LoadLibraryA("ws2_32.dll"), "WSAStartup");
    return &cell;
}

EXPORT use(void) {
    cell = start(0x202, NULL);
    return &cell;
}

EXPORT plugin(void) {
    if (!LoadLibraryW(L"noise\x1b.dll")) exit(1);
    return &cell;
}

EXPORT screen(void) {
    TIMECAPS periods;
    cell = timeGetDevCaps(&periods, sizeof periods) + timeBeginPeriod(periods.wPeriodMin);
    cell += timeEndPeriod(1) + GetSystemMetrics(0) + MessageBoxA(0, "", "", 0);
    return &cell;
}

EXPORT read_files(void) {
    WIN32_FIND_DATAA found;
    HANDLE search = FindFirstFileA("assets\\*.txt", &found);
    fscanf(fopen("assets/deep/sea.txt", "r"), "%d", &cell);
    do cell += 1000;
    while (FindNextFileA(search, &found));
    return &cell;
}

EXPORT no_file(void) { return (int *)*(char **)fopen("absent.txt", "r"); }

int __getmainargs(int *, char ***, char ***, int, void *);

EXPORT tell(void) {
    int count, mode = 0;
    char **arguments, **variables;
    __getmainargs(&count, &arguments, &variables, 0, &mode);
    for (int i = 1; i < count; i++) printf("[%s]", arguments[i]);
    printf(" %d %d %s %x", __argc, !arguments[count], GetCommandLineA(), GetCommandLineW()[17]);
    return &cell;
}

int main(void) { return 0; }
