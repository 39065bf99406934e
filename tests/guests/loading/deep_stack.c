#include "grid.h"

static int fill(int x) {
    volatile char five_megabytes[5000000];
    five_megabytes[0] = five_megabytes[sizeof five_megabytes - 1] = x;
    return five_megabytes[0] + five_megabytes[sizeof five_megabytes - 1];
}

TERRAIN(fill(x))
