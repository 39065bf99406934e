// The shape and climate of the land: a pure function of the seed and the place.
#pragma once
#include "noise.h"

// Heights are in 1/256 of a block.
constexpr int BLOCK = 256;

struct Land {
    int height;
    int water;               // The height of the water's surface, if the ground is lower.
    Fixed warmth, moisture;  // 0 to ONE. Warmth falls with height.
    Fixed inland;            // 0 at the coast and at sea.
    Fixed woods;             // How densely trees grow, where they can.
    Fixed wild;              // 0 where the land is cleared for a building.
    Fixed patch;             // ±ONE over a few dozen blocks; breaks up colours and borders.
    int cave_depth;          // From the surface down to the cave's widest part,
    int cave_size;           // and from there up to its ceiling. Negative where there is none.

    // z just above the ground.
    int ground() const { return height >> 8; }
    bool is_near_cave_mouth() const {
        return cave_size > -BLOCK && cave_depth < cave_size + 5 * BLOCK;
    }
    Fixed aridity() const {
        return lesser(ease(warmth, 0.5_f, 0.66_f), ease(moisture, 0.52_f, 0.36_f));
    }
};

// The rise over one block, in the units of height, from the rises over two along each axis.
constexpr int slope_of(int along_x, int along_y) {
    along_x = magnitude(along_x), along_y = magnitude(along_y);
    return greater(along_x, along_y) / 2 + lesser(along_x, along_y) / 5;
}

enum Biome { SEABED, BEACH, PLAINS, FOREST, JUNGLE, SAVANNA, DESERT, TAIGA, SNOWFIELD };
enum Water { NO_WATER, SEA, LAKE, RIVER };

Land land_at(int x, int y);
// The same without its caves, which is quicker.
Land surface_at(int x, int y);
Biome biome_of(const Land& land);

inline Water water_of(const Land& land) {
    if (land.height >= land.water) return NO_WATER;
    return land.water > BLOCK ? LAKE : land.inland ? RIVER : SEA;
}
