#include "survey.h"

Survey::Survey(int x0, int y0) : x0(x0), y0(y0), lattice(allocate<Land>(SIDE * SIDE)) {
    for (int j = 0; j < SIDE; j++)
        for (int i = 0; i < SIDE; i++)
            lattice[j * SIDE + i] = land_at(x0 - MARGIN + 2 * i, y0 - MARGIN + 2 * j);
}
