// Houses, and the villages that they make.
#pragma once
#include "plot.h"

void build_house(const Plot& plot, Dice& dice, Block walls, Block roof);
void build_village(const Plot& centre, Dice& dice, Biome biome);
