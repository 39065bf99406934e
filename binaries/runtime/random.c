/* Visual C++'s generator: worlds that were made with it depend on its exact sequence. */
#include "runtime.h"

static uint32_t state = 1;

void srand(uint32_t seed) { state = seed; }

int rand(void) {
    state = state * 214013 + 2531011;
    return state >> 16 & 0x7FFF;
}
