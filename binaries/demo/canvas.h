// Draws into one zone in world coordinates, and drops whatever falls outside it. A tree or a house
// on a border is drawn whole by each zone that it touches, so the parts always meet.
#pragma once
#include "fixed.h"
#include "names.h"

constexpr Block BEDROCK = block(ROCK, 0x7D7A76);

class Canvas {
public:
    Zone& zone;
    const int x0, y0;

    bool contains(int x, int y) const { return uint32_t((x - x0) | (y - y0)) < ZONE_SIDE; }
    Column& column(int x, int y) const { return zone.columns[(y - y0) * ZONE_SIDE + (x - x0)]; }

    // For a column inside the zone.
    int ground(int x, int y) const { return column(x, y).surface_less_8 + 8; }
    Block get(int x, int y, int z) const;
    bool can_stand(int x, int y, int z) const;

    // Sets z from `low` to `high`, both included.
    void fill(int x, int y, int low, int high, Block block);
    void put(int x, int y, int z, Block block) { fill(x, y, z, z, block); }
    // The same, but only where there is air.
    void fill_air(int x, int y, int low, int high, Block block);
    // Replaces the top block of dry ground.
    void pave(int x, int y, Block block);

private:
    static Block* make_room(Column& column, int low, int high);
};
