#include "grid.h"

void *malloc(unsigned size);

/* Doubles st(0). The caller's numbers must outlive the first jump into data. */
unsigned char twice[] = {0xD8, 0xC0, 0xC3};

static int run(int x, int place) {
    unsigned char on_stack[3];
    volatile unsigned char *code = place == 0 ? twice : place == 1 ? malloc(3) : on_stack;
    for (int i = 0; i < 3; i++) code[i] = twice[i];
    if (x < 0) code[1] = 0xC8; /* squares it instead */
    int result, kept;
    __asm__ volatile("movd %2, %%xmm3; fildl %2; call *%3; fistpl %0; movd %%xmm3, %1"
                     : "=m"(result), "=m"(kept) : "m"(x), "r"(code) : "memory", "st");
    return 100 * result + kept;
}

TERRAIN(run(x, y))
