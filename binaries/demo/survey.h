// The land of one zone and a margin around it, computed once on a lattice and interpolated.
#pragma once
#include "land.h"

class Survey {
public:
    // Nothing that is rooted farther outside a zone may reach into it.
    static constexpr int REACH = 14;

    // All coordinates are the world's, in blocks.
    const int x0, y0;

    Survey(int x0, int y0);
    Survey(const Survey&) = delete;
    ~Survey() { free(lattice); }

    Land land(int x, int y) const {
        return {field(x, y, &Land::height),   field(x, y, &Land::warmth),
                field(x, y, &Land::moisture), field(x, y, &Land::inland),
                field(x, y, &Land::mountain), field(x, y, &Land::woods),
                field(x, y, &Land::patch)};
    }
    int height(int x, int y) const { return field(x, y, &Land::height); }

    // The rise over one block, in the units of height.
    int slope(int x, int y) const {
        int along_x = magnitude(height(x + 1, y) - height(x - 1, y));
        int along_y = magnitude(height(x, y + 1) - height(x, y - 1));
        return greater(along_x, along_y) / 2 + lesser(along_x, along_y) / 5;
    }

private:
    static constexpr int MARGIN = REACH + 2;
    static constexpr int SIDE = (ZONE_SIDE + 2 * MARGIN) / 2 + 1;
    Land* lattice;  // Every second block.

    int field(int x, int y, int Land::* member) const {
        int i = x - x0 + MARGIN, j = y - y0 + MARGIN;
        const Land* near = lattice + (j >> 1) * SIDE + (i >> 1);
        const Land* far = near + (j & 1) * SIDE;
        return (near->*member + near[i & 1].*member + far->*member + far[i & 1].*member) >> 2;
    }
};
