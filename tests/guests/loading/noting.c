/* Built under several NAMEs. With NEEDS, it imports that function from another of them. */
#include <windows.h>
#include "grid.h"

void note(const char *word);

static void NTAPI early(void *module, DWORD reason, void *unused) {
    if (reason == DLL_PROCESS_ATTACH) note(NAME ".tls");
}
__attribute__((section(".CRT$XLC"), used)) PIMAGE_TLS_CALLBACK callback = early;

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *with_process) {
    if (reason == DLL_PROCESS_ATTACH) note(with_process ? NAME ".static" : NAME ".dynamic");
    return strcmp(NAME, "failing");
}

EXPORT int visits;

#ifdef NEEDS
int NEEDS(void);
EXPORT int FUNCTION(void) { return NEEDS() + 1; }
#else
EXPORT int FUNCTION(void) { return 1; }
#endif
