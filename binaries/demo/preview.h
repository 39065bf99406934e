// The world from afar, without making its zones. demo.toml's [preview] calls what is declared here.
#pragma once
#include "layout.h"

// Each array has a value for every cell, x fastest.
struct Preview {
    int16_t* ground;       // z just above it
    int16_t* water_level;  // z just above the water, where that is higher
    Colour* colours;
    uint8_t* biomes;  // Biome
    uint8_t* waters;  // Water
    uint8_t* inland;  // Land::inland, in per cent
};

struct Landmark {
    int32_t x, y, z;
    int32_t kind;  // Site::Kind
};

// Cell (i, j) is the column at block (x + i * step, y + j * step), which must lie in the world.
Preview* preview_land(int x, int y, int step, int columns, int rows);

// The sites of every cell that touches these blocks.
Vector<Landmark>* find_landmarks(int x, int y, int columns, int rows);
