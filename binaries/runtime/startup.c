/* What a program's start-up asks: its arguments, its environment, and the kind of computer. */
#include "runtime.h"

enum { ERROR_ENVVAR_NOT_FOUND = 203 };

/* One name for every program, since a binary's own name is no part of its world's key. */
#define PROGRAM "C:\\game\\game.exe"

static char line[] = PROGRAM, name[] = PROGRAM, *arguments[2] = {name}, *environment[1];
static wchar_t wide_line[] = L"" PROGRAM, wide_name[] = L"" PROGRAM;
static wchar_t *wide_arguments[2] = {wide_name};

int __argc = 1;
char *_acmdln = line, **__argv = arguments, **__initenv = environment;
wchar_t *_wcmdln = wide_line, **__wargv = wide_arguments;

int *__p___argc(void) { return &__argc; }
void *__p___argv(void) { return &__argv; }
void *__p___wargv(void) { return &__wargv; }
void *__p__acmdln(void) { return &_acmdln; }
void *__p__wcmdln(void) { return &_wcmdln; }
void *__p___initenv(void) { return &__initenv; }
void *_get_initial_narrow_environment(void) { return environment; }
char *WINAPI GetCommandLineA(void) { return line; }
wchar_t *WINAPI GetCommandLineW(void) { return wide_line; }

int __getmainargs(int *count, void **values, void **variables) {
    *count = 1, *values = arguments, *variables = environment;
    return 0;
}

int __wgetmainargs(int *count, void **values, void **variables) {
    *count = 1, *values = wide_arguments, *variables = environment;
    return 0;
}

/* Empty in either width: the list of variables, and the arguments of WinMain. */
void *WINAPI GetEnvironmentStringsW(void) {
    static wchar_t nothing[2];
    return nothing;
}

uint32_t WINAPI GetEnvironmentVariableA(const void *variable, void *to, size_t room) {
    return fail(ERROR_ENVVAR_NOT_FOUND);
}

void WINAPI GetStartupInfoA(uint32_t *info) {
    enum { SIZE = 68 };
    memset(info, 0, SIZE);
    *info = SIZE;
}

int __crtGetShowWindowMode(void) {
    enum { SW_SHOWDEFAULT = 10 };
    return SW_SHOWDEFAULT;
}

/* Windows 7, as the page of shared user data also says. */
enum { MAJOR = 6, MINOR = 1, BUILD = 7601, PLATFORM_NT = 2 };

uint32_t WINAPI GetVersion(void) { return BUILD << 16 | MINOR << 8 | MAJOR; }

int WINAPI GetVersionExA(uint32_t *info) {
    enum { NARROW = 148, WIDE = 276, EXTENSION = 8, WORKSTATION = 1 };
    uint32_t size = *info, plain = size < WIDE ? NARROW : WIDE;
    if (size != plain && size != plain + EXTENSION) return fail(ERROR_INVALID_PARAMETER);
    memset(info, 0, size);
    memcpy(info, (uint32_t[]){size, MAJOR, MINOR, BUILD, PLATFORM_NT}, 20);
    if (size > plain) ((char *)info)[size - 2] = WORKSTATION;
    return true;
}

/* One processor, so that a program does not share its work out. */
void WINAPI GetSystemInfo(void *info) {
    static const struct {
        uint32_t architecture, page, lowest, highest, mask, processors, type, granularity, level;
    } system = {0, 0x1000, 0x10000, 0x7FFEFFFF, 1, 1, 586, 0x10000, 6};
    memcpy(info, &system, sizeof system);
}

int WINAPI GetProcessAffinityMask(void *process, uint32_t *its_mask, uint32_t *system_mask) {
    *its_mask = *system_mask = 1;
    return true;
}

uint32_t WINAPI GetACP(void) { return 1252; }
uint32_t WINAPI GetOEMCP(void) { return 437; }
uint32_t WINAPI GetUserDefaultLCID(void) { return 0x409; /* English, as in the United States */ }
int WINAPI AreFileApisANSI(void) { return true; }
int WINAPI IsDBCSLeadByte(uint8_t byte) { return false; }
