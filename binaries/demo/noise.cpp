#include "noise.h"

namespace {

// Chosen for the view that it gives the default seed at the profile's home.
constexpr uint32_t WORLD_SALT = 2814718;

constexpr int CELL_BITS = 20;  // Noise coordinates are 12.20 fixed point, and wrap.
constexpr uint32_t CELL_MASK = ~0u >> CELL_BITS;
constexpr int DIRECTIONS = 64;

uint32_t salts[STREAM_COUNT];

// Evenly spread slopes, each 1.75 long.
struct Gradients {
    Fixed x[DIRECTIONS], y[DIRECTIONS];

    // Runs as a static initializer. Were it skipped, the world would be flat.
    [[gnu::noinline]] Gradients() {
        volatile Fixed length = 1.75_f;  // Or the compiler would fill the table itself.
        Fixed dx = length, dy = 0;
        for (int i = 0; i < DIRECTIONS; i++) {
            constexpr Fixed COSINE = 0.99521_f, SINE = 0.09803_f;
            x[i] = dx;
            y[i] = dy;
            dx = scale(x[i], COSINE) - scale(y[i], SINE);
            dy = scale(x[i], SINE) + scale(y[i], COSINE);
        }
    }
} gradients;

constexpr uint32_t scramble(uint32_t bits) {
    bits = (bits ^ bits >> 16) * 0x45D9F3B5;
    bits = (bits ^ bits >> 15) * 0x9E3779B1;
    return bits ^ bits >> 16;
}

// One layer of noise. Each is turned against the last, which hides the lattice's axes.
struct Octave {
    uint32_t u, v, salt;

    Octave(Point point, Stream stream, int wavelength) : salt(salts[stream]) {
        uint32_t frequency = (1 << CELL_BITS) / 16 / wavelength;
        uint32_t cosine = frequency * 12 / 13, sine = frequency * 5 / 13;
        u = point.x * cosine - point.y * sine + salt;
        v = point.x * sine + point.y * cosine + scramble(salt);
    }

    void next() {
        uint32_t turned = 2 * u - v;
        v = u + 2 * v;
        u = turned;
        salt += 0x632BE5AB;
    }

    Fixed corner(uint32_t i, uint32_t j, Fixed du, Fixed dv) const {
        uint32_t bits = (((i & CELL_MASK) << 12 | (j & CELL_MASK)) ^ salt) * 0x9E3779B1;
        uint32_t direction = (bits ^ bits >> 15) * 0x45D9F3B5 / (~0u / DIRECTIONS + 1);
        return (gradients.x[direction] * du + gradients.y[direction] * dv) >> FRACTION_BITS;
    }

    Fixed value() const {
        uint32_t i = u >> CELL_BITS, j = v >> CELL_BITS;
        Fixed du = u >> (CELL_BITS - FRACTION_BITS) & (ONE - 1);
        Fixed dv = v >> (CELL_BITS - FRACTION_BITS) & (ONE - 1);
        Fixed across = ease(du, 0, ONE);
        Fixed near = mix(corner(i, j, du, dv), corner(i + 1, j, du - ONE, dv), across);
        Fixed far =
            mix(corner(i, j + 1, du, dv - ONE), corner(i + 1, j + 1, du - ONE, dv - ONE), across);
        return mix(near, far, ease(dv, 0, ONE));
    }
};

}  // namespace

void seed_noise(uint32_t seed) {
    srand(scramble(seed));
    // rand never shows its state's top bit, so the seed itself goes in too.
    for (uint32_t& salt : salts) salt = scramble(scramble(seed + WORLD_SALT) + rand());
}

uint32_t hash(int x, int y, Stream stream) { return scramble(scramble(x + salts[stream]) + y); }

Fixed noise(Point point, Stream stream, int wavelength, int octaves) {
    Octave octave(point, stream, wavelength);
    Fixed sum = 0;
    for (Fixed weight = ONE; octaves--; weight = scale(weight, 0.46_f), octave.next())
        sum += scale(octave.value(), weight);
    return sum;
}

Fixed ridges(Point point, Stream stream, int wavelength, int octaves) {
    Octave octave(point, stream, wavelength);
    Fixed sum = 0, exposure = ONE;
    for (Fixed weight = 0.6_f; octaves--; weight = scale(weight, 0.44_f), octave.next()) {
        Fixed crest = greater(ONE - magnitude(octave.value()), 0);
        crest = scale(scale(crest, crest), exposure);
        sum += scale(crest, weight);
        exposure = lesser(crest * 3 / 2 + 0.15_f, ONE);
    }
    return sum;
}
