#include "survey.h"

Survey::Survey(int x0, int y0)
    : x0(x0), y0(y0), sites(x0 - MARGIN, y0 - MARGIN), lattice(allocate<Land>(SIDE * SIDE)) {
    static_assert(2 * SIDE <= Sites::SPAN);
    Land* land = lattice;
    for (int y = y0 - MARGIN; y <= y0 + ZONE_SIDE + MARGIN; y += 2) {
        for (int x = x0 - MARGIN; x <= x0 + ZONE_SIDE + MARGIN; x += 2, land++) {
            *land = land_at(x, y);
            for (const Site& site : sites) site.reshape(*land, x, y);
        }
    }
}
