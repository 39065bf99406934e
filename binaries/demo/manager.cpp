#include "manager.h"

#include "buildings.h"
#include "ground.h"
#include "life.h"
#include "trees.h"

namespace {

bool in_world(uint32_t x, uint32_t y) { return x < WORLD_ZONES && y < WORLD_ZONES; }

Zone* make_zone(int x, int y) {
    Zone* zone = allocate_zeroed<Zone>();
    zone->x = x;
    zone->y = y;
    zone->columns = allocate<Column>(ZONE_SIDE * ZONE_SIDE);

    Survey survey(x * ZONE_SIDE, y * ZONE_SIDE);
    Canvas canvas(*zone);
    srand(hash(x, y, WILDLIFE));
    lay_ground(survey, canvas);
    plant_trees(survey, canvas);
    for (const Site& site : survey.sites) build(site, canvas);
    scatter_life(survey, canvas);
    return zone;
}

}  // namespace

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
    if (!zone) zone = make_zone(x, y);
}

Zone* Manager::get_sector_chunk_data(int64_t xy) {
    uint32_t x = xy, y = xy >> 32;
    if (!in_world(x, y)) return nullptr;
    Region* region = regions[x / REGION_SIDE][y / REGION_SIDE];
    return region ? region->zones[x % REGION_SIDE][y % REGION_SIDE] : nullptr;
}
