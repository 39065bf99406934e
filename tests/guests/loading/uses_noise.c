#include "grid.h"

int noise(int x, int y);

TERRAIN(noise(x, y))
