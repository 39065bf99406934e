#include "sites.h"

namespace {

constexpr int CELL = Sites::SPAN;
constexpr int WIDEST = 96;

// By Site::Kind.
constexpr int RADII[] = {0, WIDEST, WIDEST, 30, 24, 18, 56, 36};

// The lowest and highest ground on a ring.
struct Relief {
    int low, high;

    Relief(const Site& site, int radius) : low(site.z), high(site.z) {
        constexpr int RING[][2] = {{7, 0},  {5, 5},   {0, 7},  {-5, 5},
                                   {-7, 0}, {-5, -5}, {0, -7}, {5, -5}};
        for (auto [dx, dy] : RING) {
            int ground = surface_at(site.x + dx * radius / 7, site.y + dy * radius / 7).ground();
            low = lesser(low, ground);
            high = greater(high, ground);
        }
    }
};

Site::Kind kind_for(const Site& site, const Land& land, Dice& dice) {
    if (site.z < 3) return Site::NONE;
    Relief near(site, 20);
    if (near.high - near.low > 12) return Site::NONE;
    if (land.inland < 0.1_f && Relief(site, 60).low < -2 && dice.chance(0.5_f))
        return Site::LIGHTHOUSE;
    if (near.low < 3) return Site::NONE;

    int roll = dice.below(100);
    if (roll >= 54) return Site::NONE;
    Relief wide(site, 60);
    bool is_open = wide.low >= 2 && wide.high - wide.low < 22;
    if (roll < 16) return is_open && wide.low > 8 ? Site::LAKE : Site::NONE;
    if (site.biome == DESERT) return is_open && roll < 40 ? Site::PYRAMID : Site::NONE;
    if (roll < 32) return is_open && site.biome != SNOWFIELD ? Site::VILLAGE : Site::NONE;
    if (roll < 46) return site.z > wide.high - 8 && site.z > 20 ? Site::TOWER : Site::NONE;
    if (roll < 51) return land.woods > 0.5_f || site.biome == SNOWFIELD ? Site::CABIN : Site::NONE;
    return is_open ? Site::STONE_CIRCLE : Site::NONE;
}

// A bowl inside a level rim, which holds the water in.
void dig_lake(const Site& lake, Land& land, Fixed outward) {
    Fixed rise = ease(outward, 0.1_f, 0.6_f);
    int bowl = lake.z * BLOCK + mix(-7 * BLOCK, BLOCK * 3 / 2, rise);
    land.height = mix(bowl, land.height, ease(outward, 0.64_f, ONE));
    if (outward < 0.58_f) land.water = lake.z * BLOCK;
    land.moisture = mix(land.moisture, greater(land.moisture, 0.56_f), ease(outward, 0.9_f, 0.6_f));
}

}  // namespace

Site site_in(int cell_x, int cell_y) {
    Dice dice(cell_x, cell_y, SITES);
    Site site;
    for (int tries = 0; tries < 3; tries++) {
        site.x = cell_x * CELL + dice.between(WIDEST, CELL - WIDEST);
        site.y = cell_y * CELL + dice.between(WIDEST, CELL - WIDEST);
        Land land = surface_at(site.x, site.y);
        site.z = land.ground();
        site.biome = biome_of(land);
        site.kind = kind_for(site, land, dice);
        if (site.kind != Site::NONE) break;
    }
    site.radius = RADII[site.kind];
    // A lake lies in a hollow, not on a terrace.
    if (site.kind == Site::LAKE) site.z = Relief(site, 60).low;
    return site;
}

void Site::reshape(Land& land, int at_x, int at_y) const {
    int squared = square(at_x - x) + square(at_y - y);
    if (squared >= square(radius)) return;
    Fixed outward = square_root(squared * 256) * (ONE / 16) / radius;
    land.cave_size =
        lesser(land.cave_size, mix(-3 * BLOCK, 12 * BLOCK, ramp(outward, 0.75_f, ONE)));
    if (kind == LAKE) {
        Fixed bays = scale(noise(point_at(at_x, at_y), SITES, 64), 0.7_f) + 0.35_f;
        return dig_lake(*this, land, outward + scale(outward, ease(bays, -0.2_f, 1.2_f)));
    }
    // Water is left as it is, so that no river is dammed.
    Fixed levelled = scale(ease(outward, ONE, 0.5_f), ramp(land.height, BLOCK, 3 * BLOCK));
    land.height = mix(land.height, z * BLOCK + BLOCK / 2, levelled);
    land.wild = ease(outward, 0.66_f, 0.9_f);
}

Sites::Sites(int x0, int y0) {
    // The margin of the world's first zone lies in cell -1.
    int first_x = (x0 + CELL) / CELL - 1, first_y = (y0 + CELL) / CELL - 1;
    for (int i = 0; i < 4; i++) {
        sites[count] = site_in(first_x + i % 2, first_y + i / 2);
        count += sites[count].kind != Site::NONE;
    }
}
