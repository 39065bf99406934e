#include "grid.h"

EXPORT int octaves = 5;
EXPORT int noise(int x, int y) { return 10 * x + y; }
