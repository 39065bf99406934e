// CPUs differ in the last bit of these, and Unicorn computes them in doubles. That stays. Mended
// here are the special values, which x86 does define, and the ranges where doubles lose their
// digits.
#include "real.h"

enum { SMALL = BIAS - 8, TERMS = 7 };

static int fits_a_double(real x) { return x.exponent > BIAS - 1000 && x.exponent < BIAS + 1000; }

// `scale` times a polynomial in x, with one register.
static real series(real scale, real x, const double coefficients[TERMS]) {
    u16 control = set_control_bits(FULL_PRECISION);
    u64 shorter, factor;
    push(x);
    X87("fstpl %0; fldz" : "=m"(shorter));
    for (int i = TERMS; i--;) X87("fmull %0; faddl %1" : : "m"(shorter), "m"(coefficients[i]));
    X87("fstpl %0" : "=m"(factor));
    push(scale);
    X87("fmull %0" : : "m"(factor));
    restore_control(control);
    return pop();
}

#define LN2 0.693147180559945309417

ROUTINE(f2xm1) {
    static const double exponential[TERMS] = {
        LN2, LN2 * LN2 / 2, LN2 * LN2 * LN2 / 6, LN2 * LN2 * LN2 * LN2 / 24,
        LN2 * LN2 * LN2 * LN2 * LN2 / 120, LN2 * LN2 * LN2 * LN2 * LN2 * LN2 / 720,
    };
    real x = pop();
    if (is_nan(x)) return push(quiet(x));
    if (x.exponent < SMALL) return push(series(x, x, exponential));
    push(x);
    X87("f2xm1");
}

// y times the logarithm of 1 + difference.
static real log2_near_one(real y, real difference) {
    static const double logarithm[TERMS] = {
        1 / LN2, -1 / LN2 / 2, 1 / LN2 / 3, -1 / LN2 / 4, 1 / LN2 / 5, -1 / LN2 / 6, 1 / LN2 / 7,
    };
    return series(product(y, difference), difference, logarithm);
}

// Of a finite number above zero, and exact for a power of two.
static real log2_by_parts(real x) {
    int power = normalise(&x);
    u16 control = set_control_bits(FULL_PRECISION);
    x.exponent = BIAS;
    push(ONE), push(x);
    X87("fyl2x; fiaddl %0" : : "m"(power));
    restore_control(control);
    real logarithm = pop();
    return is_zero(logarithm) ? ZERO : logarithm;  // whatever the rounding
}

ROUTINE(fyl2x) {
    real x = pop(), y = pop();
    if (is_nan(x) || is_nan(y)) return push(nan_of(x, y));
    if (is_zero(x)) return push(product(y, signed_as(INFINITE, 1)));
    if (x.negative) return push(INVALID);
    if (is_infinite(x)) return push(product(y, x));
    push(x), push(ONE);
    X87("fchs; faddp");
    real difference = pop();
    if (!is_zero(difference) && difference.exponent < BIAS - 24)
        return push(log2_near_one(y, difference));
    if (x.mantissa == LEADING || !fits_a_double(x) || !fits_a_double(y))
        return push(product(y, log2_by_parts(x)));
    push(y), push(x);
    X87("fyl2x");
}

ROUTINE(fyl2xp1) {
    real x = pop(), y = pop();
    if (is_nan(x) || is_nan(y)) return push(nan_of(x, y));
    if (x.exponent < SMALL) return push(log2_near_one(y, x));
    if (x.negative && x.exponent >= BIAS) return push(INVALID);  // x86 leaves this undefined
    push(fits_a_double(y) ? y : ONE), push(x);
    X87("fyl2xp1");
    if (!fits_a_double(y)) push(product(y, pop()));
}

// Deals with the angles that need no arithmetic, and says whether this was one.
static int is_plain_angle(int results, int first_is_one) {
    real x = pop();
    int is_tiny = x.exponent < BIAS - 1000, is_undefined = is_nan(x) || is_infinite(x);
    if (is_undefined) x = is_nan(x) ? quiet(x) : INVALID;
    push(is_tiny && first_is_one ? ONE : x);
    if (is_tiny || is_undefined) {
        if (results == 2) push(is_tiny ? ONE : x);
        set_c2(0);
    } else if (x.exponent >= BIAS + 63) {
        set_c2(1);  // too large: the guest must reduce it
    } else {
        return 0;
    }
    return 1;
}

ROUTINE(fsin) { if (!is_plain_angle(1, 0)) X87("fsin"); }
ROUTINE(fcos) { if (!is_plain_angle(1, 1)) X87("fcos"); }
ROUTINE(fsincos) { if (!is_plain_angle(2, 0)) X87("fsincos"); }
ROUTINE(fptan) { if (!is_plain_angle(2, 0)) X87("fptan"); }

ROUTINE(fpatan) {
    real x = pop(), y = pop();
    if (is_nan(x) || is_nan(y)) return push(nan_of(x, y));
    int x_counts = !is_zero(x) && !is_infinite(x), y_counts = !is_zero(y) && !is_infinite(y);
    int gap = x_counts && y_counts ? normalise(&y) - normalise(&x) : 0;
    if (gap < -900 && !x.negative) {  // the angle is the ratio, which no double may hold
        u16 control = set_control_bits(FULL_PRECISION);
        x.exponent = y.exponent = BIAS;
        push(y), push(x);
        X87("fdivrp; fildl %0; fxch; fscale; fstp %%st(1)" : : "m"(gap));
        return restore_control(control);
    }
    // Only the ratio matters, so bring both within a double's range.
    gap = gap < -900 ? -900 : gap > 900 ? 900 : gap;
    if (x_counts) x.mantissa |= LEADING, x.exponent = BIAS;
    if (y_counts) y.mantissa |= LEADING, y.exponent = BIAS + gap;
    push(y), push(x);
    X87("fpatan");
}
