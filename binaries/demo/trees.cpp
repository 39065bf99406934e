#include "trees.h"

#include "ground.h"
#include "plant.h"

namespace {

constexpr int SPACING = 8;  // At most one plant in each square of this side.

// Most woods are green, but some groves are in autumn colours or in blossom.
void plant_temperate(Plant plant) {
    constexpr Colour GREENS[] = {0x3E8636, 0x4A923A, 0x367C3C, 0x589A38};
    constexpr Colour AUTUMN[] = {0xD88C2C, 0xC8602C, 0xDCB038};
    constexpr Colour BLOSSOM[] = {0xEEA8C0, 0xF4C4D4};
    Dice& dice = plant.dice;
    Fixed grove = noise(point_at(plant.x, plant.y), GROVES, 130) + dice.between(-0.2_f, 0.2_f);
    if (grove < -0.2_f && grove > -0.36_f) return plant.birch();
    int roll = dice.below(12), radius = dice.between(3, 5);
    Colour colour = grove > 0.62_f   ? pick(AUTUMN, roll)
                    : grove < -0.8_f ? pick(BLOSSOM, roll)
                                     : pick(GREENS, roll);
    plant.broadleaf(radius, 2 * radius + dice.below(3), colour);
}

void plant_jungle(Plant plant) {
    Dice& dice = plant.dice;
    Colour colour = tone(0x268440, dice.between(-2, 2));
    if (dice.chance(0.14_f)) plant.broadleaf(6, dice.between(19, 26), tone(colour, 2));
    else if (dice.chance(0.4_f)) plant.palm();
    else plant.broadleaf(4, dice.between(8, 13), colour);
}

void grow(Plant plant, const Land& land) {
    Dice& dice = plant.dice;
    bool is_wooded = dice.chance(0.02_f + scale(land.woods, 0.56_f));
    bool is_lone = dice.chance(0.03_f);
    switch (biome_of(land)) {
        case SEABED: return;
        case BEACH:
            if (land.warmth > 0.56_f && plant.z > 1 && dice.chance(0.1_f)) plant.palm();
            return;
        case DESERT:
            if (is_lone) plant.cactus();
            return;
        case SAVANNA:
            if (is_wooded) plant.acacia();
            else if (is_lone) plant.bush(0x909C48);
            return;
        case SNOWFIELD:
            if (is_wooded && land.warmth > 0.1_f && plant.z < 110) plant.pine(true);
            return;
        case TAIGA:
            if (is_wooded || dice.chance(0.12_f)) plant.pine(false);
            return;
        case JUNGLE:
            if (is_wooded) plant_jungle(plant);
            else plant.bush(0x389848);
            return;
        case PLAINS:
        case FOREST:
            if (!is_wooded && is_lone) plant.bush(0x4C8C3C);
            else if (is_wooded && dice.chance(ramp(land.warmth, 0.44_f, 0.35_f))) plant.pine(false);
            else if (is_wooded) plant_temperate(plant);
    }
}

}  // namespace

Colour under_trees(const Land& land, Colour ground) {
    // By Biome: the mean colour of its crowns, and how much of the ground dense woods hide.
    constexpr struct {
        Colour crowns;
        Fixed share;
    } WOODS[] = {
        {},
        {},
        {0x4C8C3C, 0.6_f},
        {0x4E8C38, 0.6_f},
        {0x2C8842, 0.7_f},
        {0x748C3C, 0.5_f},
        {},
        {0x2A6044, 0.4_f},
        {0x9CB4B0, 0.25_f},
    };
    auto [crowns, share] = WOODS[biome_of(land)];
    return blend(ground, crowns, scale(scale(land.woods, land.wild), share));
}

void plant_trees(const Survey& survey, Canvas& canvas) {
    // Every zone takes the squares in the same order, so overlapping crowns come out the same.
    constexpr int BEFORE = 2 * SPACING, AFTER = ZONE_SIDE + 2 * SPACING;
    for (int j = canvas.y0 - BEFORE; j < canvas.y0 + AFTER; j += SPACING) {
        for (int i = canvas.x0 - BEFORE; i < canvas.x0 + AFTER; i += SPACING) {
            Dice dice(i, j, TREES);
            int x = i + dice.below(SPACING - 2), y = j + dice.below(SPACING - 2);
            if (!survey.reaches(x, y)) continue;
            Land land = survey.land(x, y);
            if (survey.slope(x, y) < CLIFF && !land.is_near_cave_mouth() && dice.chance(land.wild))
                grow({canvas, dice, x, y, land.ground()}, land);
        }
    }
}
