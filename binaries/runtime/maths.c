/* Maths that is one instruction, or a line on top of the linked library (see recipe.py). */
#include <emmintrin.h>

#include "runtime.h"

const double _HUGE = __builtin_inf();
/* What std::numeric_limits reads from MSVCP up to Visual C++ 2013. */
const double _Inf = __builtin_inf(), _Nan = __builtin_nan("");
const float _FInf = __builtin_inff(), _FNan = __builtin_nanf("");
const int _adjust_fdiv = 0; /* no Pentium division flaw to work around */

double trunc(double), round(double), log2(double), log10(double), frexp(double, int *);

double sqrt(double x) { return _mm_cvtsd_f64(_mm_sqrt_sd(_mm_set_sd(x), _mm_set_sd(x))); }
double fabs(double x) { return __builtin_fabs(x); }
double copysign(double x, double sign) { return __builtin_copysign(x, sign); }

double modf(double x, double *whole) {
    *whole = trunc(x);
    return copysign(__builtin_isinf(x) ? 0 : x - *whole, x);
}

/* The library's log2 and log10 lose half the digits of a subnormal, so they never get one. */
double mended_log2(double x) {
    if (!__builtin_issubnormal(x)) return log2(x);
    int exponent;
    double fraction = frexp(x, &exponent);
    return exponent + log2(fraction);
}

double mended_log10(double x) {
    if (!__builtin_issubnormal(x)) return log10(x);
    const double log_2_head = 0x1.344135p-2, log_2_tail = 0x1.3ef3fde623e25p-31;
    int exponent;
    double fraction = frexp(x, &exponent);
    return exponent * log_2_head + (exponent * log_2_tail + log10(fraction));
}

/* Adding 2^52 leaves no room for a fraction, so the CPU rounds in its current mode. */
double rint(double x) {
    double shift = copysign(0x1p52, x);
    return fabs(x) < 0x1p52 ? copysign(x + shift - shift, x) : x;
}

long lrint(double x) { return _mm_cvtsd_si32(_mm_set_sd(x)); }
long lrintf(float x) { return lrint(x); }
long lround(double x) { return lrint(round(x)); }
long lroundf(float x) { return lround(x); }

int _isnan(double x) { return __builtin_isnan(x); }
int _finite(double x) { return __builtin_isfinite(x); }

/* What fpclassify, isnan and isfinite call since Visual C++ 2013. */
#define CLASS_OF(x) __builtin_fpclassify(2, 1, -1, -2, 0, x)
short _dclass(double x) { return CLASS_OF(x); }
short _fdclass(float x) { return CLASS_OF(x); }
short _dtest(const double *x) { return CLASS_OF(*x); }
short _fdtest(const float *x) { return CLASS_OF(*x); }

/* 32-bit Windows computes a float function as the double one, and rounds the result. */
#define FLOAT_1(name)    \
    double name(double); \
    float name##f(float x) { return name(x); }
#define FLOAT_2(name)            \
    double name(double, double); \
    float name##f(float x, float y) { return name(x, y); }

FLOAT_1(acos) FLOAT_1(asin) FLOAT_1(atan) FLOAT_1(cbrt) FLOAT_1(ceil) FLOAT_1(cos) FLOAT_1(cosh)
FLOAT_1(exp) FLOAT_1(exp2) FLOAT_1(floor) FLOAT_1(log) FLOAT_1(log10) FLOAT_1(log2) FLOAT_1(rint)
FLOAT_1(round) FLOAT_1(sin) FLOAT_1(sinh) FLOAT_1(sqrt) FLOAT_1(tan) FLOAT_1(tanh) FLOAT_1(trunc)
FLOAT_2(atan2) FLOAT_2(copysign) FLOAT_2(fmax) FLOAT_2(fmin) FLOAT_2(fmod)
FLOAT_2(hypot) FLOAT_2(pow)

/* Sets rounding and x87 precision. Floating-point exceptions stay masked. */
unsigned _controlfp(unsigned wanted, unsigned mask) {
    enum { ALL_MASKED = 0x8001F, ROUNDING = 0x300, PRECISION = 0x30000 };
    static const uint8_t to_x87[] = {3, 2, 0, 0}, from_x87[] = {2, 2, 1, 0};
    uint16_t word;
    __asm__ volatile("fnstcw %0" : "=m"(word));
    unsigned now = (word >> 2 & ROUNDING) | from_x87[word >> 8 & 3] << 16;
    now = ((now & ~mask) | (wanted & mask)) & (ROUNDING | PRECISION);
    word = (word & ~0xF00) | (now & ROUNDING) << 2 | to_x87[now >> 16] << 8;
    __asm__ volatile("fldcw %0" : : "m"(word));
    if (mask & ROUNDING) _MM_SET_ROUNDING_MODE((now & ROUNDING) << 5);
    return now | ALL_MASKED;
}

int _controlfp_s(unsigned *now, unsigned wanted, unsigned mask) {
    unsigned result = _controlfp(wanted, mask);
    if (now) *now = result;
    return 0;
}
