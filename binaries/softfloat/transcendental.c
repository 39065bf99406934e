// The x87's sines, logarithms and the like, to about 75 bits and then rounded.
//
// CPUs promise only an error below one unit in the last place, and so differ in that bit.
#include "real.h"
#include "wide.h"

#define ONE ((number){FINITE, 0, 0, LEADING})
#define PI ((number){FINITE, 0, 1, 0xc90fdaa22168c234, 0xc4c6628b80dc1cd1})
#define LN_2 ((number){FINITE, 0, -1, 0xb17217f7d1cf79ab, 0xc9e3b39803f2f6af})
#define LOG2_E ((number){FINITE, 0, 0, 0xb8aa3b295c17f0bb, 0xbe87fed0691d3e88})
#define ROOT_2 0xb504f333f9de6484
#define COUNT(array) (int)(sizeof(array) / sizeof(*(array)))

// F(n) is 1 / n!, for n up to 21.
#define FACTOR(n, k) (u128)((n) >= (k) ? (k) : 1)
#define THREE(n, k) FACTOR(n, k) * FACTOR(n, k + 1) * FACTOR(n, k + 2)
#define NINE(n, k) THREE(n, k) * THREE(n, k + 3) * THREE(n, k + 6)
#define F(n) UNIT / (NINE(n, 1) * NINE(n, 10) * THREE(n, 19))

static const u128 SINE[] = {F(1), F(3), F(5), F(7), F(9), F(11), F(13), F(15), F(17), F(19), F(21)};
static const u128 COSINE[] = {
    F(0), F(2), F(4), F(6), F(8), F(10), F(12), F(14), F(16), F(18), F(20),
};
static const u128 EXPONENTIAL[] = {
    F(1),  F(2),  F(3),  F(4),  F(5),  F(6),  F(7),  F(8),  F(9),  F(10),
    F(11), F(12), F(13), F(14), F(15), F(16), F(17), F(18), F(19), F(20),
};
static const u128 ODD_RECIPROCALS[] = {
    UNIT,      UNIT / 3,  UNIT / 5,  UNIT / 7,  UNIT / 9,  UNIT / 11, UNIT / 13,
    UNIT / 15, UNIT / 17, UNIT / 19, UNIT / 21, UNIT / 23, UNIT / 25, UNIT / 27,
};

INLINE number scaled(number x, int by) { return x.power += x.kind == FINITE ? by : 0, x; }
INLINE number with_sign(number x, int negative) { return x.negative = negative, x; }

// Leaves an angle within an eighth of a turn of zero, and gives the quarter turns that it took off.
// CPUs use 66 bits of pi here, and near its multiples that shows in the result.
static u32 reduce(number *angle) {
    const u128 quarter = (u128)3 << 64 | 0x243f6a8885a308d3;  // in units of 2^-65
    if (angle->kind == ZERO || angle->power < -1) return 0;
    u128 left = angle->mantissa;
    u32 quarters = 0;
    for (int i = 0; i < angle->power + 2; i++) {
        left <<= 1, quarters <<= 1;
        if (left >= quarter) left -= quarter, quarters++;
    }
    int negative = angle->negative, is_past_half = 2 * left > quarter;
    *angle = from_digits(negative ^ is_past_half, 127 - 65, is_past_half ? quarter - left : left);
    quarters += is_past_half;
    return negative ? -quarters : quarters;
}

static number sine(number reduced, u32 quarters) {
    number z = negated(times(reduced, reduced));
    number x = quarters & 1 ? series(COSINE, COUNT(COSINE), z)
                            : times(reduced, series(SINE, COUNT(SINE), z));
    return quarters & 2 ? negated(x) : x;
}

u32 EXPORT(too_large)(real angle) {
    number x = unpacked(angle);
    return x.kind == FINITE && x.power >= 63 ? C2 : 0;
}

enum ratio { SIN, COS, TAN };

static real circular(enum ratio ratio, real angle, u32 control) {
    number x = unpacked(angle);
    PASS_ON_NANS(x, x);
    if (x.kind == INFINITE) return packed(INVALID);
    if (x.kind == FINITE && x.power >= 63) return angle;
    u32 quarters = reduce(&x);
    number result = sine(x, quarters + (ratio == COS));
    return packed_in_full(ratio == TAN ? over(result, sine(x, quarters + 1)) : result, control);
}

real EXPORT(sin)(real angle, u32 control) { return circular(SIN, angle, control); }
real EXPORT(cos)(real angle, u32 control) { return circular(COS, angle, control); }
real EXPORT(tan)(real angle, u32 control) { return circular(TAN, angle, control); }

real EXPORT(exp2m1)(real power, u32 control) {
    number x = unpacked(power);
    PASS_ON_NANS(x, x);
    if (x.kind != FINITE) return packed(x.kind == INFINITE && x.negative ? negated(ONE) : x);
    if (x.power >= 0) {  // x86 defines no result beyond 1
        int is_minus_one = x.negative && !x.power && x.mantissa == LEADING;
        return packed(scaled(x, -is_minus_one));
    }
    number t = times(x, LN_2);
    return packed_in_full(times(t, series(EXPONENTIAL, COUNT(EXPONENTIAL), t)), control);
}

// log2(1 + x), for 1 + x within a factor of the root of 2 from 1.
static number log2_near_one(number x) {
    number s = over(x, plus(scaled(ONE, 1), x));
    number half_ln = times(s, series(ODD_RECIPROCALS, COUNT(ODD_RECIPROCALS), times(s, s)));
    return times(half_ln, scaled(LOG2_E, 1));
}

static real times_log2(number y, number x, u32 control) {
    if (x.kind == ZERO) return packed(product(y, infinity(1)));
    if (x.negative) return packed(INVALID);
    if (x.kind == INFINITE) return packed(product(y, x));
    int power = x.power + (x.mantissa > ROOT_2);
    number fraction = log2_near_one(minus(scaled(x, -power), ONE));
    return packed_in_full(times(y, plus(from_integer(power), fraction)), control);
}

real EXPORT(ylog2x)(real factor, real argument, u32 control) {
    number y = unpacked(factor), x = unpacked(argument);
    PASS_ON_NANS(x, y);
    return times_log2(y, x, control);
}

real EXPORT(ylog2xp1)(real factor, real argument, u32 control) {
    number y = unpacked(factor), x = unpacked(argument);
    PASS_ON_NANS(x, y);
    if (x.kind == ZERO || (x.kind == FINITE && x.power < -2))
        return packed_in_full(times(y, log2_near_one(x)), control);
    return times_log2(y, x.kind == FINITE ? plus(x, ONE) : x, control);
}

// Of a ratio from 0 to 1, by way of the nearest eighth.
static number arctangent(number ratio) {
    static const number of_eighths[] = {
        {ZERO},
        {FINITE, 0, -4, 0xfeadd4d5617b6e32, 0xc897989f3e888ef7},
        {FINITE, 0, -3, 0xfadbafc96406eb15, 0x6dc79ef5f7a217e5},
        {FINITE, 0, -2, 0xb7b0ca0f26f78473, 0x8aa32122dcfe4483},
        {FINITE, 0, -2, 0xed63382b0dda7b45, 0x6fe445ecbc3a8d03},
        {FINITE, 0, -1, 0x8f005d5ef7f59f9b, 0x5c835e1665c43747},
        {FINITE, 0, -1, 0xa4bc7d1934f70924, 0x19a87f2a457dac9e},
        {FINITE, 0, -1, 0xb8053e2bc2319e73, 0xcb2da55210a4443d},
        {FINITE, 0, -1, 0xc90fdaa22168c234, 0xc4c6628b80dc1cd1},
    };
    if (ratio.kind == ZERO) return ratio;
    int eighths = ratio.power < -4 ? 0 : ((ratio.mantissa >> (59 - ratio.power)) + 1) / 2;
    number near = scaled(from_integer(eighths), -3);
    number t = eighths ? over(minus(ratio, near), plus(ONE, times(ratio, near))) : ratio;
    return plus(of_eighths[eighths], times(t, series(ODD_RECIPROCALS, 10, negated(times(t, t)))));
}

real EXPORT(atan2)(real rise, real run, u32 control) {
    number y = unpacked(rise), x = unpacked(run);
    PASS_ON_NANS(x, y);
    number ratio = with_sign(y.kind == x.kind && y.kind != FINITE ? ONE : over(y, x), 0);
    if (y.kind == ZERO) ratio = zero(0);
    int is_steep = ratio.kind == INFINITE || (ratio.kind == FINITE && ratio.power >= 0);
    number angle = arctangent(is_steep ? over(ONE, ratio) : ratio);
    if (is_steep) angle = minus(scaled(PI, -1), angle);
    return packed_in_full(with_sign(x.negative ? minus(PI, angle) : angle, y.negative), control);
}
