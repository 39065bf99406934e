// Making one zone: the heart of the generator.
#pragma once
#include "layout.h"

// The square of columns that starts at block (x0, y0), both multiples of 8.
Zone* make_zone(int x0, int y0);
