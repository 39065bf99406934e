#include "ground.h"

namespace {

constexpr Block SOIL = block(FIELD, 0x80603E);
constexpr Block FRESH_WATER = block(WATER, 0x2676B8);

constexpr Fixed in_eighths(Fixed share) { return (share + ONE / 16) & -(ONE / 8); }

Colour grass_colour(const Land& land) {
    Colour colour = blend(0x92BA52, 0x4C9442, in_eighths(ramp(land.moisture, 0.3_f, 0.85_f)));
    colour = blend(colour, 0x6C9468, in_eighths(ramp(land.warmth, 0.42_f, 0.17_f)));
    return blend(colour, 0xCCB868, in_eighths(ramp(land.aridity(), 0, 0.6_f)));
}

// Meadows have drifts of one flower each.
Colour meadow_colour(const Land& land, int x, int y, Colour grass) {
    constexpr Colour PETALS[] = {0xF4E268, 0xF6F2EA, 0xE0584C, 0xA884DC};
    if (land.patch < 0.55_f || hash(x, y, FLOWERS) % 14) return grass;
    return pick(PETALS, hash(x >> 6, y >> 6, FLOWERS));
}

Block cover(const Land& land, Biome biome, int x, int y) {
    int shade = (land.patch > 0.35_f) - (land.patch < -0.35_f);
    switch (biome) {
        case SEABED: {
            Fixed deep = ramp(land.water - land.height, 0, 24 * BLOCK);
            return block(SAND, blend(0xD8CC98, 0x587878, in_eighths(deep)));
        }
        case BEACH: return block(SAND, 0xE8DAA8);
        case DESERT: return block(SAND, tone(0xE4C27E, shade));
        case SNOWFIELD: return block(SNOW, shade < 0 ? 0xE8EEF6 : 0xF2F6FA);
        case PLAINS:
            return block(GRASS, meadow_colour(land, x, y, tone(grass_colour(land), shade)));
        default: return block(GRASS, tone(grass_colour(land), shade));
    }
}

// Little holds around the snow line, so a belt of crags parts the grass from the snow.
int steepest_cover(const Land& land) {
    Fixed exposed = scale(ramp(magnitude(land.warmth - 0.18_f), 0.1_f, 0.02_f), 0.55_f);
    if (land.warmth < 0.18_f) exposed = greater(exposed, 0.25_f);
    return scale(CLIFF, ONE - exposed + land.patch / 8);
}

bool is_arid(const Land& land) { return land.aridity() > 0.4_f; }

Block rock(bool is_sandstone, int z) {
    static constexpr Block GRANITE[] = {
        block(ROCK, 0x8E8C8C),
        block(ROCK, 0x868484),
        block(ROCK, 0x928E88),
        BEDROCK,
    };
    static constexpr Block SANDSTONE[] = {
        block(ROCK, 0xC88450),
        block(ROCK, 0xB86C44),
        block(ROCK, 0xDCA46C),
        block(ROCK, 0xBC7848),
    };
    return is_sandstone ? pick(SANDSTONE, z >> 2) : pick(GRANITE, z >> 3);
}

// Now and then a spike stands on the floor: dripstone, or a crystal.
void hollow_cave(Canvas& canvas, const Land& land, int x, int y) {
    constexpr Colour SPIKES[] = {0x9A9080, 0x9A9080, 0x68DCE4, 0xB878EC};
    int floor = cave_floor(land);
    int ceiling = lesser((land.height - land.cave_depth + land.cave_size) >> 8, land.ground());
    if (ceiling <= floor) return;
    // A roof of turf alone would not hold.
    if (ceiling > land.ground() - 2) ceiling = land.ground();
    canvas.put(x, y, floor - 1, block(ROCK, land.patch > 0.2_f ? 0x566A54 : 0x625E60));
    canvas.fill(x, y, floor, lesser(ceiling - 1, 0), block(DRY_AIR));
    canvas.fill(x, y, greater(floor, 1), ceiling - 1, block(AIR));
    uint32_t roll = hash(x, y, CRYSTALS);
    if (ceiling - floor > 7 && roll % 32 == 0)
        canvas.fill(x, y, floor, floor + (roll >> 8) % 4, block(ROCK, pick(SPIKES, roll >> 16)));
}

void lay_column(const Survey& survey, Canvas& canvas, int x, int y) {
    Land land = survey.land(x, y);
    Biome biome = biome_of(land);
    int ground = land.ground(), slope = survey.slope(x, y);
    int lowest_near = lesser(lesser(survey.height(x - 1, y), survey.height(x + 1, y)),
                             lesser(survey.height(x, y - 1), survey.height(x, y + 1)));

    // A column stores what can be seen of it; all below is rock.
    int bottom = lesser(ground - 3, lowest_near >> 8), count = ground - bottom;
    Block* blocks = allocate<Block>(count);
    float moisture = land.moisture * (1.0f / ONE), warmth = land.warmth * (1.0f / ONE);
    canvas.column(x, y) = {count, moisture, warmth, 0, bottom, ground - 8, blocks, count};

    Block top = cover(land, biome, x, y), under = type_of(top) == GRASS ? SOIL : top;
    bool is_bare = slope > steepest_cover(land);
    bool arid = is_arid(land);
    for (int z = bottom; z < ground; z++)
        *blocks++ = is_bare || z < ground - 3 ? rock(arid, z) : z < ground - 2 ? under : top;

    // The sea is not stored: all air at sea level and below is water.
    if (water_of(land) > SEA)
        canvas.fill(x, y, ground, (land.water >> 8) - 1, FRESH_WATER);
    if (land.cave_size > 0 && lowest_near >= land.water) hollow_cave(canvas, land, x, y);
}

}  // namespace

Block top_block(const Land& land, int x, int y, int slope) {
    if (slope > steepest_cover(land)) return rock(is_arid(land), land.ground() - 1);
    return cover(land, biome_of(land), x, y);
}

void lay_ground(const Survey& survey, Canvas& canvas) {
    for (int y = canvas.y0; y < canvas.y0 + ZONE_SIDE; y++)
        for (int x = canvas.x0; x < canvas.x0 + ZONE_SIDE; x++) lay_column(survey, canvas, x, y);
}
