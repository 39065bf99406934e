#include <windows.h>
#include "grid.h"

static int sea_floor;

static void NTAPI prepare(void *module, DWORD reason, void *unused) {
    sea_floor += reason == DLL_PROCESS_ATTACH ? 40 : 1000;
}
__attribute__((section(".CRT$XLC"), used)) PIMAGE_TLS_CALLBACK callback = prepare;

TERRAIN(sea_floor + x)
