// A generator that spends its time as Cube World's does: on noise in SSE2 doubles.
#include "floats.h"

extern "C" {
int _fltused;
}

namespace {

constexpr int OCTAVES = 8;

double heights[SIDE * SIDE];

double fade(double t) { return t * t * t * (t * (t * 6 - 15) + 10); }
double mix(double from, double to, double share) { return from + (to - from) * share; }

double corner(unsigned salt, unsigned i, unsigned j, double dx, double dy) {
    unsigned bits = (i * 0x9E3779B1 ^ j * 0x7FEB352D) + salt;
    bits = (bits ^ bits >> 15) * 0x45D9F3B5;
    return (int(bits) * dx + int(bits << 12) * dy) / 2147483648.0;
}

// Gradient noise, for x and y from 0 to 2³¹.
double noise(unsigned salt, double x, double y) {
    int i = int(x), j = int(y);
    double dx = x - i, dy = y - j, across = fade(dx);
    double near = mix(corner(salt, i, j, dx, dy), corner(salt, i + 1, j, dx - 1, dy), across);
    double far =
        mix(corner(salt, i, j + 1, dx, dy - 1), corner(salt, i + 1, j + 1, dx - 1, dy - 1), across);
    return mix(near, far, fade(dy));
}

double fractal(unsigned salt, double x, double y) {
    double sum = 0, frequency = 1.0 / 400, weight = 90;
    for (int octave = 0; octave < OCTAVES; octave++, frequency *= 1.97, weight *= 0.48)
        sum += weight * noise(salt + octave * 0x632BE5AB, x * frequency, y * frequency);
    return sum;
}

}  // namespace

// Each layer is looked up where the one before has pushed it.
const double* terrain(unsigned seed, int x, int y, int layers) {
    constexpr double CLEAR_OF_ZERO = 1000;
    for (int j = 0; j < SIDE; j++) {
        for (int i = 0; i < SIDE; i++) {
            double east = x * SIDE + i + CLEAR_OF_ZERO, south = y * SIDE + j + CLEAR_OF_ZERO;
            double height = 0;
            for (int layer = 0; layer < layers; layer++)
                height = height / 2 + fractal(seed * 31 + layer, east + height, south - height);
            heights[j * SIDE + i] = height;
        }
    }
    return heights;
}
