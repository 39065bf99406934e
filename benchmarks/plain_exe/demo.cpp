#include "guest.h"
#include "manager.h"

static Manager* manager;

void boot(uint32_t seed) { manager = create_world(seed); }

const void* generate(int x, int y) {
    manager->generate_zone(x, y);
    return manager->get_sector_chunk_data(x + (int64_t(y) << 32));
}

uint32_t checksum(const void* chunk) {
    const Column* columns = static_cast<const Zone*>(chunk)->columns;
    uint32_t sum = 0;
    for (const Column* column = columns; column < columns + ZONE_SIDE * ZONE_SIDE; column++)
        for (int i = 0; i < column->count; i++) sum += column->blocks[i];
    return sum;
}
