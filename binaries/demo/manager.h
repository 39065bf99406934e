// The object that owns the world, shaped as Cube World's is. demo.toml calls what is declared here.
#pragma once
#include "names.h"

constexpr int REGION_SIDE = 64;
constexpr int WORLD_REGIONS = WORLD_ZONES / REGION_SIDE;

struct Region {
    uint8_t unused_0[65560];
    Zone* zones[REGION_SIDE][REGION_SIDE];  // [x][y]
};

struct Manager {
    uint8_t unused_0[188];
    Region* regions[WORLD_REGIONS][WORLD_REGIONS];  // [x][y]
    uint8_t unused_4000bc[0x400048];
    NameMap creature_names, furniture_names;
    uint8_t unused_800114[0x50];
    uint32_t seed;

    void generate_zone(int x, int y);
    // x is the low half and y the high. Null for a zone that has not been generated.
    Zone* get_sector_chunk_data(int64_t xy);
};
AT(Manager, regions, 188);
AT(Manager, creature_names, 0x800104);
AT(Manager, furniture_names, 0x80010C);
AT(Manager, seed, 0x800164);

// The manager is the program's first allocation.
Manager* create_world(uint32_t seed);
