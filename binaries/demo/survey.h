// The land of one zone and a margin around it, computed once on a lattice and interpolated.
#pragma once
#include "sites.h"

class Survey {
public:
    // All coordinates are the world's, in blocks.
    const int x0, y0;
    const Sites sites;

    Survey(int x0, int y0);
    Survey(const Survey&) = delete;
    ~Survey() { free(lattice); }

    // No plant that is rooted elsewhere may reach into the zone.
    bool reaches(int x, int y) const {
        return lesser(x - x0, y - y0) >= -REACH && greater(x - x0, y - y0) < ZONE_SIDE + REACH;
    }

    Land land(int x, int y) const {
        return {
            field(x, y, &Land::height),     field(x, y, &Land::water),
            field(x, y, &Land::warmth),     field(x, y, &Land::moisture),
            field(x, y, &Land::inland),     field(x, y, &Land::woods),
            field(x, y, &Land::wild),       field(x, y, &Land::patch),
            field(x, y, &Land::cave_depth), field(x, y, &Land::cave_size),
        };
    }
    int height(int x, int y) const { return field(x, y, &Land::height); }

    int slope(int x, int y) const {
        return slope_of(height(x + 1, y) - height(x - 1, y), height(x, y + 1) - height(x, y - 1));
    }

private:
    static constexpr int REACH = 12, MARGIN = REACH + 2;
    static constexpr int SIDE = (ZONE_SIDE + 2 * MARGIN) / 2 + 1;
    Land* lattice;  // Every second block.

    int field(int x, int y, int Land::* member) const {
        int i = x - x0 + MARGIN, j = y - y0 + MARGIN;
        const Land* near = lattice + (j >> 1) * SIDE + (i >> 1);
        const Land* far = near + (j & 1) * SIDE;
        return (near->*member + near[i & 1].*member + far->*member + far[i & 1].*member) >> 2;
    }
};
