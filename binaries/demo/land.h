// The shape and climate of the land: a pure function of the seed and the place.
#pragma once
#include "noise.h"

// Heights are in 1/256 of a block.
constexpr int BLOCK = 256;

struct Land {
    int height;
    Fixed warmth, moisture;  // 0 to ONE. Warmth falls with height.
    Fixed inland;            // 0 at the coast and at sea
    Fixed mountain;
    Fixed woods;  // How likely a tree is, where one can grow.
    Fixed patch;  // ±ONE, varying over a few dozen blocks; breaks up colours and borders.

    // z just above the ground. The sea's surface is at 1.
    int ground() const { return height >> 8; }
    Fixed aridity() const {
        return lesser(ease(warmth, 0.52_f, 0.68_f), ease(moisture, 0.48_f, 0.32_f));
    }
};

enum Biome { SEABED, BEACH, PLAINS, FOREST, JUNGLE, SAVANNA, DESERT, TAIGA, SNOWFIELD };

Land land_at(int x, int y);
Biome biome_of(const Land& land);
