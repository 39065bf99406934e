// Lakes and buildings: where they are, and how they reshape the land. The world is divided into
// cells, each with at most one site that lies wholly inside it.
#pragma once
#include "land.h"

struct Site {
    enum Kind { NONE, LAKE, VILLAGE, CABIN, TOWER, LIGHTHOUSE, PYRAMID, STONE_CIRCLE };

    Kind kind;
    int x, y;
    int z;       // Just above the levelled ground, or the lake's water.
    int radius;  // The land is untouched beyond this, and level within half of it.
    Biome biome;

    void reshape(Land& land, int x, int y) const;
};

// The site of the cell that starts at block (cell_x, cell_y) * Sites::SPAN. Its kind may be NONE.
Site site_in(int cell_x, int cell_y);

// Every site that may touch the square of SPAN blocks that starts at (x0, y0).
class Sites {
public:
    static constexpr int SPAN = 300;

    Sites(int x0, int y0);
    const Site* begin() const { return sites; }
    const Site* end() const { return sites + count; }

private:
    Site sites[4];
    int count = 0;
};
