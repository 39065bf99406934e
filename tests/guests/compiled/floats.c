#include "exercise.h"

int _fltused;

__declspec(dllexport) void set_control(unsigned x87, unsigned sse) {
    __asm__ volatile("fldcw %0; ldmxcsr %1" : : "m"(x87), "m"(sse));
}

// Every NaN counts as one, since Unicorn may pick the other of two.
static APART void note_real(long double value) {
    union { double real; uint64_t bits; } high = {value}, low = {value - high.real};
    note(high.real == high.real ? high.bits : 1), note(low.real == low.real ? low.bits : 1);
}

static APART double any_real(void) {
    static const double edges[] = {0, -0.0, 1, 0.5, 1e-310, 1e-40, 3e38, 1e308, __builtin_inf()};
    unsigned kind = any() % 64;
    return kind < 9 ? edges[kind] : (int64_t)any() * 0x1p-20 / (1 + kind);
}

#define EVERY_OPERATOR(type, suffix) do { \
    type a = any_real(), b = any_real(), c = any_real(); \
    note_real(a + b), note_real(a - b), note_real(a * b), note_real(a / b); \
    note_real((a - b) * (a + b) + a / c), note_real(a * b * c / b / c), note_real(-a * 0.1f); \
    note_real(a < b ? a : b), note_real(a > c ? a : c), note_real((float)a), note_real((double)c); \
    note((a < b) + 2 * (a <= c) + 4 * (a == b) + 8 * (a / b != a / b)); \
    note_real(__builtin_sqrt##suffix(__builtin_fabs##suffix(a))); \
    note_real(__builtin_floor##suffix(b)), note_real(__builtin_ceil##suffix(c)); \
    if (a > -1e9 && a < 1e9) note((int32_t)a), note((uint32_t)(a + 3e9)), note((short)(a / 1e5)); \
    if (b > -1e18 && b < 1e18) note((int64_t)b), note((uint64_t)(b + 1e19)); \
    note_real((type)(int32_t)any()), note_real((type)(uint32_t)any()); \
    note_real((type)(int64_t)any()), note_real((type)any()); \
} while (0)

EXERCISE(singles) { EVERY_OPERATOR(float, f); }
EXERCISE(doubles) { EVERY_OPERATOR(double, ); }

#ifdef __MINGW32__  // Visual C++ has no 80-bit type
EXERCISE(long_doubles) { EVERY_OPERATOR(long double, l); }

// Those of MinGW's own functions that have one right result.
EXERCISE(library) {
    double a = any_real(), b = any_real();
    int part;
    note_real(__builtin_fmod(a, b)), note_real(__builtin_remainder(a, b));
    note_real(__builtin_scalbn(a, any() % 99)), note_real(__builtin_logb(b));
    note_real(__builtin_rint(a)), note_real(__builtin_trunc(b)), note_real(__builtin_round(b));
    if (a == a && __builtin_isfinite(a)) note_real(__builtin_frexpl(a, &part)), note(part);
}
#endif

static inline float fade(float t) { return t * t * t * (t * (t * 6 - 15) + 10); }

// Loops that a compiler turns into packed instructions.
EXERCISE(terrain) {
    enum { COUNT = 35 };
    static float heights[COUNT + 1];
    static double slopes[COUNT];
    static int levels[COUNT];
    for (int i = 0; i <= COUNT; i++) heights[i] = (int)(any() % 4096) / 4096.0f;
    for (int i = 0; i < COUNT; i++) heights[i] += fade(heights[i]) * (heights[i + 1] - heights[i]);
    for (int i = 0; i < COUNT; i++) slopes[i] = (heights[i + 1] - heights[i]) / (i + 0.3);
    for (int i = 0; i < COUNT; i++) levels[i] = (heights[i] > 0.4f ? heights[i] : 0.4f) * 255;
    for (int i = 0; i < COUNT; i++) note_real(slopes[i] + levels[i]);
}
