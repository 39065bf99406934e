/* Visual C++'s generator: worlds that were made with it depend on its exact sequence. */
#include "runtime.h"

uint32_t rand_state = 1;

void srand(uint32_t seed) { rand_state = seed; }

int rand(void) {
    rand_state = rand_state * 214013 + 2531011;
    return rand_state >> 16 & 0x7FFF;
}
