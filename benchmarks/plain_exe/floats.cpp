#include "floats.h"

#include "guest.h"

static uint32_t world_seed;

void boot(uint32_t seed) { world_seed = seed; }

const void* generate(int x, int y) { return terrain(world_seed, x, y, LAYERS); }

uint32_t checksum(const void* chunk) {
    uint32_t sum = 0;
    for (int i = 0; i < 2 * SIDE * SIDE; i++) sum += static_cast<const uint32_t*>(chunk)[i];
    return sum;
}
