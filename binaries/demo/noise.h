// Randomness that depends only on the seed and the place, so that neighbouring zones agree.
#pragma once
#include "fixed.h"

// Each use of randomness has its own stream.
enum Stream {
    WARP_X,
    WARP_Y,
    CONTINENTS,
    HILLS,
    HILL_COUNTRY,
    RANGES,
    RANGE_GAPS,
    PEAKS,
    RIVERS,
    DUNES,
    MESAS,
    WARMTH,
    MOISTURE,
    WOODS,
    PATCHES,
    TUNNELS,
    CAVERNS,
    CAVE_DEPTH,
    CRYSTALS,
    TREES,
    GROVES,
    FLOWERS,
    SITES,
    BUILDINGS,
    WILDLIFE,
    STREAM_COUNT,
};

void seed_noise(uint32_t seed);
uint32_t hash(int x, int y, Stream stream);

// A place in sixteenths of a block. Coordinates wrap, so the world has no edge to fall over.
struct Point {
    uint32_t x, y;
};
constexpr Point point_at(int x, int y) { return {uint32_t(x) * 16, uint32_t(y) * 16}; }

// Gradient noise, mostly within ±ONE, whose largest features are `wavelength` blocks apart.
// Each further octave is about half as wide and half as strong.
Fixed noise(Point point, Stream stream, int wavelength, int octaves = 1);

// Sharp crests with smooth valleys between them, from 0 to about ONE.
Fixed ridges(Point point, Stream stream, int wavelength, int octaves);

// The same rolls for the same place, from whichever zone it is seen.
class Dice {
public:
    Dice(int x, int y, Stream stream) : state(hash(x, y, stream)) {}

    int below(int limit) {
        state = state * 1664525 + 1013904223;
        return (state >> 16) * limit >> 16;
    }
    int between(int low, int high) { return low + below(high - low + 1); }
    bool chance(Fixed share) { return below(ONE) < share; }

private:
    uint32_t state;
};
