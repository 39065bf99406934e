// Fixed-point arithmetic: emulators do floating point in software, and integers are exact anywhere.
#pragma once
#include "layout.h"

using Fixed = int32_t;
constexpr int FRACTION_BITS = 14;
constexpr Fixed ONE = 1 << FRACTION_BITS;

consteval Fixed operator""_f(long double value) { return Fixed(value * ONE); }

constexpr int lesser(int a, int b) { return a < b ? a : b; }
constexpr int greater(int a, int b) { return a > b ? a : b; }
constexpr int magnitude(int a) { return a < 0 ? -a : a; }
constexpr int square(int a) { return a * a; }
constexpr int clamp(int a, int low, int high) { return lesser(greater(a, low), high); }

constexpr int scale(int value, Fixed by) { return int64_t(value) * by >> FRACTION_BITS; }
constexpr int mix(int from, int to, Fixed share) { return from + scale(to - from, share); }

// 0 at `from` and ONE at `to`, which may be the lower; level beyond them.
constexpr Fixed ramp(int value, int from, int to) {
    return (clamp(value, lesser(from, to), greater(from, to)) - from) * ONE / (to - from);
}

// A ramp with rounded ends.
constexpr Fixed ease(int value, int from, int to) {
    Fixed t = ramp(value, from, to);
    return scale(scale(t, t), 3 * ONE - 2 * t);
}

constexpr int square_root(uint32_t value) {
    uint32_t root = 0;
    for (uint32_t bit = 1 << 15; bit; bit >>= 1)
        if ((root | bit) * (root | bit) <= value) root |= bit;
    return root;
}

constexpr Colour blend(Colour from, Colour to, Fixed share) {
    uint32_t b = share >> (FRACTION_BITS - 8), a = 256 - b;
    uint32_t red_and_blue = (from & 0xFF00FF) * a + (to & 0xFF00FF) * b;
    uint32_t green = (from & 0xFF00) * a + (to & 0xFF00) * b;
    return ((red_and_blue & 0xFF00FF00) | (green & 0xFF0000)) >> 8;
}

// Lighter or darker by whole steps: areas of one colour compress well and mesh into few faces.
constexpr Colour tone(Colour colour, int steps) {
    return steps < 0 ? blend(colour, 0x081420, -steps * 0.05_f)
                     : blend(colour, 0xFFF8C8, steps * 0.04_f);
}

template <class T, int count>
constexpr const T& pick(const T (&choices)[count], uint32_t number) {
    return choices[number % count];
}
