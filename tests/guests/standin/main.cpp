// Start-up. This file alone keeps a frame pointer, which the cut in main relies on; in the others,
// a shim that pops the wrong number of bytes wrecks the stack.
#include "game.h"

int initialized;

extern "C" {
int _fltused;

// Each would allocate before the manager does, and then needs an import that nothing supplies.
#define SKIPPED(name) \
    void name() { CreateWindowStationA(#name, 0, 0, malloc(8)); }
SKIPPED(skipped_1) SKIPPED(skipped_2) SKIPPED(skipped_3)

static void first() { initialized = initialized * 10 + 1; }
static void second() { initialized = initialized * 10 + 2; }
static void third() { initialized = initialized * 10 + 3; }

#ifdef LATER
void (*initializers[])() = {skipped_1, skipped_2, skipped_3, first, nullptr, second,
                            skipped_1, skipped_2, skipped_3, third, skipped_1};
#else
void (*initializers[])() = {nullptr, first, skipped_1, skipped_2, skipped_3, second,
                            nullptr, third, nullptr,   nullptr,   skipped_1};
#endif
// The table's end is excluded, so its last entry must not run.
__asm__(".globl _initializers_end\n.set _initializers_end, _initializers + 40");

int game_main(int count, char **arguments, char **environment) {
    require(!count && !arguments && !environment);
    // Join the exception chain and use the saved registers. The cut undoes neither.
    void *handler[2];
    __asm__ volatile("mov %%fs:0, %%eax; mov %%eax, (%0); mov %0, %%fs:0\n"
                     "mov $-1, %%ebx; mov $-1, %%esi; mov $-1, %%edi"
                     :
                     : "r"(handler)
                     : "eax", "ebx", "esi", "edi", "memory");
    build_world();
    __asm__ volatile(".globl _main_cut\n_main_cut:");
    for (;;) accept(0, nullptr, nullptr);
}

void entry() { abort(); }
}
