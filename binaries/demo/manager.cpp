#include "manager.h"

#include "noise.h"
#include "zone.h"

static bool in_world(uint32_t x, uint32_t y) { return x < WORLD_ZONES && y < WORLD_ZONES; }

Manager* create_world(uint32_t seed) {
    Manager* manager = allocate<Manager>();
    memset(manager->regions, 0, sizeof manager->regions);
    manager->creature_names = name_creatures();
    manager->furniture_names = name_furniture();
    manager->seed = seed;
    seed_noise(seed);
    return manager;
}

void Manager::generate_zone(int x, int y) {
    if (!in_world(x, y)) return;
    Region*& region = regions[x / REGION_SIDE][y / REGION_SIDE];
    if (!region) region = allocate_zeroed<Region>();
    Zone*& zone = region->zones[x % REGION_SIDE][y % REGION_SIDE];
    if (!zone) zone = make_zone(x * ZONE_SIDE, y * ZONE_SIDE);
}

Zone* Manager::get_sector_chunk_data(int64_t xy) {
    uint32_t x = xy, y = xy >> 32;
    if (!in_world(x, y)) return nullptr;
    Region* region = regions[x / REGION_SIDE][y / REGION_SIDE];
    return region ? region->zones[x % REGION_SIDE][y % REGION_SIDE] : nullptr;
}
