#include "village.h"

#include "plant.h"

namespace {

constexpr int STOREY = 4;

// A wall between corner posts, with beams between its storeys and a window every third block.
void build_wall(const Plot& plot, int u, int v, int along, int height, Block walls) {
    plot.pillar(u, v, 0, height, walls);
    for (int w = STOREY; w <= height; w += STOREY) {
        plot.put(u, v, w, TIMBER);
        if (along % 3 == 0) plot.pillar(u, v, w - 3, w - 2, EMPTY);
    }
    plot.put(u, v, 0, STONE);
}

void build_gabled_roof(const Plot& plot, int half_u, int half_v, int eaves, Block walls,
                       Block roof) {
    for (int v = -half_v - 1; v <= half_v + 1; v++) {
        int w = eaves + half_v + 1 - magnitude(v);
        for (int u = -half_u - 1; u <= half_u + 1; u++) {
            if (magnitude(u) == half_u) plot.pillar(u, v, eaves + 1, w - 1, walls);
            plot.pillar(u, v, w - (magnitude(v) <= half_v - 1), w, roof);
        }
    }
}

void build_well(const Plot& plot, Block roof) {
    plot.drum(2, 0, 0, STONE);
    plot.box(1, 1, -2, 0, block(WATER, 0x2676B8));
    plot.pillar(-2, 0, 1, 3, TIMBER);
    plot.pillar(2, 0, 1, 3, TIMBER);
    plot.box(2, 2, 4, 4, roof);
    plot.box(2, 1, 5, 5, roof);
    plot.box(2, 0, 6, 6, roof);
}

void build_windmill(const Plot& plot, Block roof) {
    constexpr int HUB = 15, SAIL = 7;
    constexpr Block CANVAS = block(ROOF, 0xF6F0E0);
    plot.drum(4, -1, 5, STONE);
    plot.drum(3, 6, HUB + 1, PLASTER);
    plot.cone(4, HUB + 2, 1, roof);
    plot.drum(2, 0, 4, EMPTY);
    for (int v = 3; v <= 4; v++) plot.pillar(0, v, 0, 2, EMPTY);
    plot.put(0, 4, HUB, TIMBER);
    for (int i = -SAIL; i <= SAIL; i++) {
        for (int w = HUB - i, arm = 0; arm < 2; w = HUB + i, arm++) {
            if (magnitude(i) > 2) plot.pillar(i, 5, w - 2, w + 2, CANVAS);
            plot.put(i, 5, w, TIMBER);
        }
    }
    plot.add(0, 4, 0, DOOR);
    plot.add(0, -2, 0, CHEST);
}

void sow_field(const Plot& plot, Dice& dice) {
    constexpr Colour CROPS[] = {0xE4C050, 0xE4C050, 0xD89040, 0x9C80CC};
    Block crop = block(FIELD, pick(CROPS, dice.below(4)));
    for (int v = -7; v <= 7; v++)
        for (int u = -8; u <= 8; u++)
            plot.pave(u, v, (u + 8) % 3 < 2 ? crop : block(FIELD, 0x7C5C38));
    plot.add(dice.below(5), 0, 0, VILLAGER);
}

void plant_orchard(const Plot& plot, Dice& dice) {
    for (int v = -4; v <= 4; v += 8) {
        for (int u = -4; u <= 4; u += 8) {
            Plant tree{plot.canvas, dice, plot.x_of(u, v), plot.y_of(u, v), plot.z};
            tree.trunk(1, 4);
            tree.crown(0, 0, 5, 3, 3, tone(0xEEA8C0, dice.below(4)));
        }
    }
}

void fence_paddock(const Plot& plot, Dice& dice) {
    for (int i = -6; i <= 6; i++) {
        int top = i % 3 == 0;
        plot.pillar(i, -6, 0, top, PLANKS);
        plot.pillar(-6, i, 0, top, PLANKS);
        plot.pillar(6, i, 0, top, PLANKS);
        if (magnitude(i) > 1) plot.pillar(i, 6, 0, top, PLANKS);
    }
    for (int u = -4; u <= 4; u += 4) plot.add(u, dice.between(-4, 4), 0, SHEEP);
}

// One of the four roads out of the square, which thins away into the grass.
void lay_road(const Plot& road, Dice& dice) {
    for (int v = 0, end = dice.between(46, 70); v < end; v++) {
        for (int u = -1; u <= 1; u++)
            if (dice.below(12) < end - v) road.pave(u, v, GRAVEL);
    }
    road.add(2, 9, 0, LANTERN);
    road.add(0, dice.between(4, 30), 0, VILLAGER);
}

}  // namespace

void build_house(const Plot& plot, Dice& dice, Block walls, Block roof) {
    int half_u = dice.between(4, 5), half_v = dice.between(3, 4);
    int height = dice.chance(0.35_f) ? 2 * STOREY : STOREY;
    plot.box(half_u, half_v, -2, -1, PLANKS);
    plot.box(half_u, half_v, 0, height, EMPTY);
    for (int side = -1; side <= 1; side += 2) {
        for (int u = -half_u; u <= half_u; u++)
            build_wall(plot, u, side * half_v, u, height, walls);
        for (int v = 1 - half_v; v < half_v; v++)
            build_wall(plot, side * half_u, v, v, height, walls);
        plot.pillar(-half_u, side * half_v, 0, height, TIMBER);
        plot.pillar(half_u, side * half_v, 0, height, TIMBER);
    }
    build_gabled_roof(plot, half_u, half_v, height, walls, roof);
    plot.pillar(half_u - 1, -1, 0, height + half_v + 2, STONE);
    plot.pillar(0, half_v, 0, 2, EMPTY);
    for (int v = half_v + 1; v <= 10; v++) plot.pave(0, v, GRAVEL);

    plot.add(0, half_v, 0, DOOR);
    plot.add(1 - half_u, 2 - half_v, 0, BED);
    plot.add(half_u - 1, half_v - 1, 0, dice.chance(0.5_f) ? TABLE : CHEST);
    plot.add(0, 0, 0, VILLAGER);
}

void build_village(const Plot& centre, Dice& dice, Biome biome) {
    constexpr Colour ROOFS[] = {0xBC4C38, 0xCC6840, 0xA84034, 0x546C98, 0xBC4C38};
    Block walls = biome == TAIGA ? PLANKS : PLASTER;
    for (int v = -7; v <= 7; v++)
        for (int u = -7; u <= 7; u++)
            if (u * u + v * v < 56) centre.pave(u, v, GRAVEL);
    build_well(centre, block(ROOF, ROOFS[0]));

    // Each road has a house by the square, a plot on either side farther out, and a field behind.
    int mill_road = dice.below(4);
    for (int turns = 0; turns < 4; turns++) {
        Plot road{centre.canvas, centre.x, centre.y, centre.z, turns};
        auto beside = [&](int u, int v) {
            int facing = turns + (u > 0 ? 1 : 3);
            return Plot{road.canvas, road.x_of(u, v), road.y_of(u, v), road.z, facing % 4};
        };
        auto house = [&](const Plot& plot) {
            build_house(plot, dice, walls, block(ROOF, pick(ROOFS, dice.below(5))));
        };
        lay_road(road, dice);
        house(beside(12, dice.between(12, 15)));
        if (dice.chance(0.75_f)) house(beside(-dice.between(9, 11), 29));
        Plot outer = beside(11, dice.between(31, 36));
        if (turns == mill_road) build_windmill(outer, block(ROOF, ROOFS[0]));
        else if (dice.chance(0.5_f)) house(outer);
        else fence_paddock(outer, dice);
        if (turns == (mill_road + 2) % 4) plant_orchard(beside(29, 28), dice);
        else if (dice.chance(0.85_f)) sow_field(beside(dice.between(29, 34), 30), dice);
    }
}
