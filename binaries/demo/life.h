// Creatures, furniture and items. Each belongs to the one zone that it stands in, so rand, which
// is seeded for the zone, may decide its details. None is placed where it could not stand.
#pragma once
#include "canvas.h"
#include "survey.h"

void add_creature(Canvas& canvas, int x, int y, int z, Creature kind);
void add_furniture(Canvas& canvas, int x, int y, int z, Furniture kind, int orientation = 0);
void add_item(Canvas& canvas, int x, int y, int z, ItemType kind);

// Herds and forage to suit each biome. Comes last, when every block is in place.
void scatter_life(const Survey& survey, Canvas& canvas);
