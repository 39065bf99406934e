#include "ground.h"

namespace {

constexpr Block SOIL = block(FIELD, 0x80603E);

constexpr Fixed in_eighths(Fixed share) { return (share + ONE / 16) & -(ONE / 8); }

Colour grass_colour(const Land& land) {
    Colour colour = blend(0x8CBC4A, 0x4A9A3C, in_eighths(ramp(land.moisture, 0.3_f, 0.8_f)));
    colour = blend(colour, 0x5E8C62, in_eighths(ramp(land.warmth, 0.45_f, 0.2_f)));
    return blend(colour, 0xC8B860, in_eighths(ramp(land.aridity(), 0, 0.6_f)));
}

Block rock(const Land& land, int z) {
    constexpr Colour GRANITE[] = {0x8A8A90, 0x7C7C84, 0x868284, 0x74767E};
    constexpr Colour SANDSTONE[] = {0xC87C4A, 0xB4643C, 0xDCA068, 0xBC7044, 0xA85838};
    uint32_t level = z + 1024 + (land.patch >> 13);
    return block(ROCK, land.aridity() > 0.5_f ? pick(SANDSTONE, level / 3) : pick(GRANITE, level / 6));
}

Block cover(const Land& land) {
    int shade = (land.patch > 0.4_f) - (land.patch < -0.4_f);
    switch (biome_of(land)) {
        case SEABED: return block(SAND, blend(0xD8CC98, 0x587878, in_eighths(ramp(land.ground(), 0, -24))));
        case BEACH: return block(SAND, land.ground() < 2 ? 0xDCCC98 : 0xECDEAC);
        case DESERT: return block(SAND, tone(0xE6C47E, shade));
        case SNOWFIELD: return block(SNOW, shade < 0 ? 0xE6EEF8 : 0xF4F8FC);
        default: return block(GRASS, tone(grass_colour(land), shade));
    }
}

void lay_column(const Survey& survey, Column& column, int x, int y) {
    Land land = survey.land(x, y);
    int ground = land.ground(), slope = survey.slope(x, y);
    int lowest = lesser(lesser(survey.height(x - 1, y), survey.height(x + 1, y)),
                        lesser(survey.height(x, y - 1), survey.height(x, y + 1))) >> 8;
    int bottom = lesser(ground - 3, lowest - 1), count = ground - bottom;
    Block* blocks = allocate<Block>(count);
    column = {count, land.moisture * (1.0f / ONE), land.warmth * (1.0f / ONE), 0, bottom, ground - 8, blocks, count};

    Block top = cover(land);
    int loose = slope > CLIFF ? 0 : 3;
    for (int z = bottom; z < ground; z++)
        *blocks++ = z < ground - loose ? rock(land, z) : z < ground - 2 && type_of(top) == GRASS ? SOIL : top;
}

}  // namespace

void lay_ground(const Survey& survey, Canvas& canvas) {
    for (int y = canvas.y0; y < canvas.y0 + ZONE_SIDE; y++)
        for (int x = canvas.x0; x < canvas.x0 + ZONE_SIDE; x++)
            lay_column(survey, canvas.column(x, y), x, y);
}
