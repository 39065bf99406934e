/* Notes how it was started and what KERNEL32 says of its modules and pages. Wine runs it too. */
#define __USE_MINGW_ANSI_STDIO 0
#include <stdio.h>
#include <windows.h>
#include "grid.h"

IMPORT extern char diary[];
void note(const char *word);
int upper(void);

static void NTAPI early(void *module, DWORD reason, void *unused) {
    if (reason == DLL_PROCESS_ATTACH) note("program.tls");
}
__attribute__((section(".CRT$XLC"), used)) PIMAGE_TLS_CALLBACK callback = early;
__attribute__((constructor)) static void construct(void) { note("constructor"); }

static void tell(const char *what, int value) {
    char text[60];
    sprintf(text, "%s=%d", what, value);
    note(text);
}

static void modules(void) {
    tell("unloaded", GetModuleHandleA("inner.dll") ? 0 : GetLastError());
    HMODULE late = LoadLibraryA(".\\LATE");
    int (*function)(void) = (void *)GetProcAddress(late, "late");
    tell("late", function());
    tell("again", LoadLibraryW(L"late.dll") == late && GetModuleHandleA("Late.DLL") == late);
    tell("ordinal", GetProcAddress(late, (char *)1) == (void *)function);
    tell("free", FreeLibrary(late));
    tell("no_function", GetProcAddress(late, "absent") ? 0 : GetLastError());
    tell("no_library", LoadLibraryA("absent.dll") ? 0 : GetLastError());
    HMODULE found = NULL;
    GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, (char *)function, &found);
    tell("by_address", found == late);
    function = (void *)GetProcAddress(LoadLibraryA("ahead"), "forwarded");
    tell("forwarded", function());
    tell("kernel", GetProcAddress(LoadLibraryA("KERNEL32"), "VirtualQuery") != NULL);

    char path[MAX_PATH];
    WCHAR wide[MAX_PATH];
    DWORD length = GetModuleFileNameA(late, path, sizeof path);
    note(strrchr(path, '\\') + 1);
    tell("length", length == strlen(path) && length == GetModuleFileNameW(late, wide, MAX_PATH));
    GetModuleFileNameA(NULL, path, sizeof path);
    note(strrchr(path, '\\') + 1);
    tell("cut", GetModuleFileNameW(NULL, wide, 4));
    tell("error", GetLastError());
}

static void pages(void) {
    static const char constants[3 * 4096] __attribute__((aligned(4096))) = {1};
    MEMORY_BASIC_INFORMATION page;
    DWORD old;
    tell("query", VirtualQuery(pages, &page, sizeof page));
    tell("code", page.Protect);
    tell("image", page.Type == MEM_IMAGE && page.AllocationBase == GetModuleHandleA(NULL));
    VirtualQuery(&page, &page, sizeof page);
    tell("stack", page.Protect + page.State + page.Type);
    VirtualQuery(NULL, &page, sizeof page);
    tell("null", page.State);
    tell("protect", VirtualProtect((char *)constants + 4100, 1, PAGE_EXECUTE_READ, &old));
    tell("old", old);
    VirtualQuery(constants + 9, &page, sizeof page);
    tell("before", page.BaseAddress == constants ? page.RegionSize : 0);
    VirtualProtect((char *)constants + 4096, 4096, old, &old);
    tell("old", old);
    VirtualQuery(constants, &page, sizeof page);
    tell("joined", page.RegionSize >= sizeof constants);
    tell("unmapped", VirtualProtect((void *)0x1000, 1, PAGE_READONLY, &old));
    tell("nonsense", VirtualProtect(&old, 1, 3, &old) ? 0 : GetLastError());
    tell("windows", *(volatile WCHAR *)0x7FFE0030 == 'C' && *(volatile int *)0x7FFE026C >= 6);
}

EXPORT char *report(void) {
    tell("upper", upper());
    modules();
    pages();
    return diary;
}

int main(void) { return puts(report()) < 0; }
