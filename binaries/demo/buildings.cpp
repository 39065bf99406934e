#include "buildings.h"

#include "village.h"

namespace {

// Hollows out a round tower, and winds a stair up its inside to the floor at `top`.
void build_stair(const Plot& plot, int radius, int top) {
    constexpr int STEPS[][2] = {
        {-1, -2}, {0, -2}, {1, -2}, {2, -1}, {2, 0},  {2, 1},
        {1, 2},   {0, 2},  {-1, 2}, {-2, 1}, {-2, 0}, {-2, -1},
    };
    plot.drum(2, 0, top - 2, EMPTY);
    for (int w = 0; w < top; w++) {
        auto [u, v] = pick(STEPS, w);
        plot.put(u, v, w, PLANKS);
        plot.pillar(u, v, w + 1, lesser(w + 3, top), EMPTY);
    }
    for (int v = 3; v <= radius; v++) plot.pillar(0, v, 0, 2, EMPTY);
    plot.add(0, radius, 0, DOOR);
}

// An open gallery whose four posts carry a pointed roof.
void build_gallery(const Plot& plot, int radius, int floor, Block walls, Block roof) {
    plot.drum(radius, floor - 1, floor, walls);
    plot.drum(radius - 1, floor, floor, EMPTY);
    for (int side = -radius + 1; side < radius; side += 2 * (radius - 1)) {
        plot.pillar(side, 0, floor, floor + 3, TIMBER);
        plot.pillar(0, side, floor, floor + 3, TIMBER);
    }
    plot.cone(radius, floor + 4, radius > 4 ? 2 : 1, roof);
}

void build_tower(const Plot& plot, Dice& dice) {
    int top = dice.between(20, 28);
    plot.drum(5, -4, 1, block(ROCK, 0x84807C));
    plot.drum(4, 2, top - 1, STONE);
    build_gallery(plot, 5, top, STONE, block(ROOF, 0x4C6498));
    for (int w = 7; w < top - 4; w += 6)
        for (int u = -4; u <= 4; u++) plot.pillar(u, 0, w, w + 1, EMPTY);
    build_stair(plot, 5, top);
    plot.add(0, 0, top, CHEST);
    plot.add(0, 0, 0, SKELETON);
}

void build_lighthouse(const Plot& plot) {
    constexpr int TOP = 25;
    constexpr Colour RED = 0xCC4038;
    plot.drum(5, -6, -1, STONE);
    for (int w = 0; w < TOP; w += 5) plot.drum(3, w, w + 4, w % 10 ? block(ROCK, RED) : PLASTER);
    build_gallery(plot, 4, TOP, PLASTER, block(ROOF, RED));
    build_stair(plot, 3, TOP);
    plot.drum(1, TOP + 1, TOP + 3, block(ROCK, 0xFFE878));
    plot.add(0, 0, 0, VILLAGER);
}

// Its steps are its roof. A passage leads to the tomb in the middle.
void build_pyramid(const Plot& plot, Dice& dice) {
    int half = dice.between(15, 19);
    for (int v = -half; v <= half; v++) {
        for (int u = -half; u <= half; u++) {
            int ring = greater(magnitude(u), magnitude(v)), w = half - ring;
            Colour casing = ring < 3 ? 0xF4CC48 : w % 5 == 4 ? 0xB87C4C : 0xDCAC68;
            plot.pillar(u, v, -2, w - 1, block(ROCK, 0xD0A060));
            plot.put(u, v, w, block(ROOF, casing));
            if (ring <= 4) plot.pillar(u, v, 0, 5, EMPTY);
            else if (v > 0 && magnitude(u) <= 1) plot.pillar(u, v, 0, 3, EMPTY);
        }
    }
    for (int u = -4; u <= 4; u += 8) {
        plot.pillar(u, half + 4, -2, 7, block(ROCK, 0xB87C4C));
        plot.put(u, half + 4, 8, block(ROOF, 0xF4CC48));
        plot.add(u / 2, 1, 0, SKELETON);
        plot.add(u * 3 / 4, -3, 0, COIN);
    }
    plot.add(0, -3, 0, CHEST);
    plot.add(0, 0, 0, ALTAR);
}

void build_stone_circle(Plot plot, Dice& dice) {
    constexpr Block CAPSTONE = block(ROOF, 0x949490);
    for (plot.turns = 0; plot.turns < 4; plot.turns++) {
        for (int v = 11; v <= 12; v++) {
            for (int u = -3; u <= 3; u++) {
                if (magnitude(u) > 1) plot.pillar(u, v, -1, 4, STONE);
                plot.pillar(u, v, 5, 6, CAPSTONE);
            }
        }
        int height = dice.between(2, 5);
        for (int i = 0; i < 4; i++) {
            plot.pillar(8 + i % 2, 8 + i / 2, -1, height - 1, STONE);
            plot.put(8 + i % 2, 8 + i / 2, height, CAPSTONE);
        }
    }
    plot.add(0, 0, 0, ALTAR);
    plot.add(1, 1, 0, GEM);
}

void build_cabin(const Plot& plot, Dice& dice, Biome biome) {
    build_house(plot, dice, PLANKS, block(ROOF, biome == SNOWFIELD ? 0x8C5C48 : 0xC8A458));
    plot.add(3, 9, 0, CAMPFIRE);
}

}  // namespace

void build(const Site& site, Canvas& canvas) {
    Dice dice(site.x, site.y, BUILDINGS);
    Plot plot{canvas, site.x, site.y, site.z, dice.below(4)};
    switch (site.kind) {
        case Site::VILLAGE: return build_village(plot, dice, site.biome);
        case Site::CABIN: return build_cabin(plot, dice, site.biome);
        case Site::TOWER: return build_tower(plot, dice);
        case Site::LIGHTHOUSE: return build_lighthouse(plot);
        case Site::PYRAMID: return build_pyramid(plot, dice);
        case Site::STONE_CIRCLE: return build_stone_circle(plot, dice);
        case Site::LAKE:
        case Site::NONE: return;
    }
}
