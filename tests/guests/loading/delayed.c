#include "grid.h"

int atoi(const char *text);
int noise(int x, int y);

TERRAIN(y ? noise(x, y) : atoi("42"))
