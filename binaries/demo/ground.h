// Turns the land into columns of blocks: rock, soil, cover, water and caves.
#pragma once
#include "canvas.h"
#include "survey.h"

// Steeper ground is bare rock.
constexpr int CLIFF = BLOCK * 3 / 2;

// z of the lowest air in the cave under this land.
inline int cave_floor(const Land& land) {
    return (land.height - land.cave_depth - land.cave_size / 2) >> 8;
}

// What lay_ground leaves on top of a column with this slope, unless a cave opens there.
Block top_block(const Land& land, int x, int y, int slope);

void lay_ground(const Survey& survey, Canvas& canvas);
