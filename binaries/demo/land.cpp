#include "land.h"

namespace {

// Bends straight features into meanders and bays.
Point warp(Point point) {
    return {point.x + scale(16 * 42, noise(point, WARP_X, 300, 2)),
            point.y + scale(16 * 42, noise(point, WARP_Y, 300, 2))};
}

// From the deep sea over the shelf and the beach to the interior.
int lowland_height(Fixed continent) {
    return -34 * BLOCK + scale(25 * BLOCK, ease(continent, -0.7_f, -0.1_f)) +
           scale(13 * BLOCK, ramp(continent, -0.17_f, 0.04_f)) +
           scale(16 * BLOCK, ramp(continent, 0.04_f, 0.8_f));
}

int hill_height(Point point) {
    int tallest = mix(7 * BLOCK, 44 * BLOCK, ease(noise(point, HILL_COUNTRY, 800), -0.3_f, 0.5_f));
    Fixed hills = noise(point, HILLS, 210, 4) / 2 + 0.55_f;
    return scale(tallest, scale(hills, hills) * 3 / 2);
}

// Ranges follow the lines where a broad noise crosses zero.
Fixed mountain_share(Point point, Fixed continent) {
    Fixed spine = ease(magnitude(noise(point, RANGES, 2300, 2)), 0.42_f, 0);
    Fixed present = ease(noise(point, RANGE_GAPS, 1900), -0.35_f, 0.2_f);
    return scale(scale(spine, present), ease(continent, -0.08_f, 0.36_f));
}

int desert_height(Point point) {
    int dunes = scale(8 * BLOCK, ridges(point, DUNES, 70, 1));
    Fixed mesa = noise(point, MESAS, 240, 4);
    return dunes + scale(15 * BLOCK, ease(mesa, 0.36_f, 0.46_f)) +
           scale(13 * BLOCK, ease(mesa, 0.58_f, 0.66_f));
}

// Rivers run at sea level along the floors of their valleys, and dwindle towards the mountains.
void carve_river(Land& land, Point point, Fixed mountain) {
    Fixed distance = magnitude(noise(point, RIVERS, 1150, 3)) + scale(mountain, 0.16_f);
    int floodplain = lesser(land.height, 3 * BLOCK + land.height / 16);
    land.height = mix(floodplain, land.height, ease(distance, 0.02_f, 0.27_f));
    land.height = mix(lesser(land.height, -4 * BLOCK), land.height, ease(distance, 0, 0.034_f));
    land.moisture += scale(0.2_f, ease(distance, 0.1_f, 0.02_f));
}

// Winding tunnels that open into caverns, and now and then rise to daylight.
void place_caves(Land& land, Point point, Fixed mountain) {
    int deepest = 18 * BLOCK + land.height / 6;
    land.cave_depth = scale(deepest, ease(noise(point, CAVE_DEPTH, 110), -0.85_f, 0));
    Fixed off_centre = lesser(magnitude(noise(point, TUNNELS, 260, 2)), ONE / 2) * 22;
    Fixed cavern = scale(ease(noise(point, CAVERNS, 90), 0.1_f, 0.7_f),
                         ramp(land.cave_depth, 8 * BLOCK, 17 * BLOCK));
    off_centre = scale(off_centre, ONE - cavern * 4 / 5);
    Fixed arch = greater(ONE - scale(off_centre, off_centre), -ONE);
    land.cave_size = scale(4 * BLOCK + scale(6 * BLOCK, cavern) + land.patch / 64, arch);

    // They close before they could meet water, or follow a mountainside down.
    Fixed allowed = lesser(ramp(land.height, 3 * BLOCK, 10 * BLOCK), ramp(mountain, 0.5_f, 0.25_f));
    land.cave_size = lesser(land.cave_size, mix(-3 * BLOCK, 12 * BLOCK, allowed));
}

template <bool with_caves>
Land shape_land(int x, int y) {
    Point point = point_at(x, y), warped = warp(point);
    Fixed continent = noise(warped, CONTINENTS, 2500, 5) + 0.24_f;
    Fixed mountain = mountain_share(warped, continent);

    Land land;
    land.water = BLOCK;
    land.wild = ONE;
    land.inland = ease(continent, 0, 0.22_f);
    land.patch = noise(point, PATCHES, 44, 2);
    land.warmth = 0.59_f + scale(noise(warped, WARMTH, 2300, 2), 0.42_f);
    land.moisture = 0.5_f + scale(noise(warped, MOISTURE, 1500, 2), 0.48_f);

    Fixed hilly = greater(land.inland, ease(continent, 0, -0.5_f) / 3);
    land.height = lowland_height(continent) + scale(hill_height(point), hilly);
    land.height += scale(BLOCK * 3 / 4, land.patch);
    if (mountain)
        land.height +=
            scale(20 * BLOCK + scale(170 * BLOCK, ridges(point, PEAKS, 380, 5)), mountain);
    if (Fixed desert = scale(land.aridity(), scale(land.inland, ONE - mountain)))
        land.height += scale(desert_height(point), desert);
    carve_river(land, warped, mountain);
    land.cave_depth = 0;
    land.cave_size = -3 * BLOCK;
    if (with_caves) place_caves(land, warped, mountain);

    land.warmth -= scale(0.7_f, ramp(land.height, 30 * BLOCK, 170 * BLOCK));
    land.warmth = clamp(land.warmth + land.patch / 40, 0, ONE);
    land.moisture = clamp(land.moisture + land.patch / 50, 0, ONE);
    land.woods = ease(land.moisture + scale(noise(point, WOODS, 190, 2), 0.24_f), 0.5_f, 0.66_f);
    return land;
}

}  // namespace

Land land_at(int x, int y) { return shape_land<true>(x, y); }
Land surface_at(int x, int y) { return shape_land<false>(x, y); }

Biome biome_of(const Land& land) {
    if (land.height < land.water) return SEABED;
    if (land.warmth < 0.17_f) return SNOWFIELD;
    if (land.height < land.water + mix(3 * BLOCK, BLOCK * 3 / 4, land.inland)) return BEACH;
    if (land.warmth < 0.35_f) return TAIGA;
    if (land.aridity() > 0.6_f) return DESERT;
    if (land.aridity() > 0.1_f) return SAVANNA;
    if (land.woods < 0.3_f) return PLAINS;
    return land.warmth > 0.74_f ? JUNGLE : FOREST;
}
