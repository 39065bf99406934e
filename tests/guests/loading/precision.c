#include "grid.h"

static int arguments;
static volatile int *local;

/* How many bits of a sum the x87 keeps. */
static int bits(void) {
    int count = 0;
    for (volatile long double step = 1, sum; sum = 1 + step, sum != 1; step /= 2) count++;
    return count;
}

__attribute__((noinline)) void main_loop(void) { __asm__ volatile("nop"); }

int main(int count, char **values) {
    volatile int on_stack = 77;
    arguments = count, local = &on_stack;
    main_loop();
    return 0;
}

TERRAIN(y == 0 ? bits() : y == 1 ? arguments : *local)
