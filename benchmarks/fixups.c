// Loops rich in the instructions that Unicorn takes a detour round, as MinGW compiles them.
#include <math.h>

#define LOOP(name, step) \
    __declspec(dllexport) double name(int count) { \
        double total = 0; \
        for (int i = 0; i < count; i++) { \
            double x = i * 0.37 + 1.5; \
            total += step; \
        } \
        return total; \
    }

static double clamp(double x, double low, double high) { return x < low ? low : x > high ? high : x; }
static double fade(double t) { return t * t * t * (t * (t * 6 - 15) + 10); }

LOOP(comparisons, fade(clamp(x - (int)x, 0.1, 0.9)) * x)
LOOP(remainders, fmod(x, 0.1))
LOOP(sines, sin(x))
LOOP(powers, pow(x, 0.7))
