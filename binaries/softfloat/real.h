// An x87 register as the wasm engine holds it: a vector of two 64-bit lanes.
//
// If the first lane is no NaN, it is the value as a double, so that the translated code can compute
// with it directly. If it is a NaN and the second lane is zero, that NaN is the value, quieted.
// Otherwise the 80 bits are boxed:
//
//     first   sign << 63 | 0x7FF8 << 48 | low half of the mantissa
//     second  0x3FF0 << 48 | exponent << 32 | high half of the mantissa
#pragma once
#include "number.h"

typedef vector real;

enum { BIAS = 16383, SPECIAL = 0x7fff };
enum { C0 = 0x100, C1 = 0x200, C2 = 0x400, C3 = 0x4000 };

INLINE enum rounding rounding_of(u32 control) { return control >> 10 & 3; }
INLINE int precision_of(u32 control) { return !(control & 0x300) ? 24 : control & 0x100 ? 64 : 53; }

INLINE int is_boxed(real x) { return x[0] << 1 > 0xffeull << 52 && x[1]; }
INLINE int boxed_exponent(real x) { return x[1] >> 32 & SPECIAL; }
INLINE u64 boxed_mantissa(real x) { return x[1] << 32 | (u32)x[0]; }

INLINE real box(int negative, u64 exponent, u64 mantissa) {
    u64 first = (u64)negative << 63 | 0x7ff8ull << 48 | (u32)mantissa;
    return (real){first, 0x3ff0ull << 48 | exponent << 32 | mantissa >> 32};
}

INLINE number unpacked(real x) {
    if (!is_boxed(x)) {
        number plain = from_bits(x[0], DOUBLE);
        return plain.kind == NAN ? quieted(plain) : plain;
    }
    int negative = x[0] >> 63, exponent = boxed_exponent(x);
    u64 mantissa = boxed_mantissa(x);
    if (!exponent) return normalised(negative, 1 - BIAS, mantissa);
    if (mantissa < LEADING) return (number){UNSUPPORTED, negative};
    if (exponent < SPECIAL) return (number){FINITE, negative, exponent - BIAS, mantissa};
    return (number){mantissa == LEADING ? INFINITE : NAN, negative, 0, mantissa};
}

// Of a number that has been rounded.
INLINE real packed(number x) {
    if (x.kind == NAN) return box(x.negative, SPECIAL, x.mantissa);
    int is_double = !(x.mantissa & 0x7ff) && x.power >= -1022 && x.power <= 1023;
    if (x.kind != FINITE || is_double) return (real){to_bits(x, DOUBLE), 0};
    if (x.power > -BIAS) return box(x.negative, x.power + BIAS, x.mantissa);
    return box(x.negative, 0, x.mantissa >> (1 - BIAS - x.power));
}

// At 64 bits: the control word's precision binds only the five basic operations.
INLINE real packed_in_full(number x, u32 control) {
    return packed(rounded(x, EXTENDED, rounding_of(control)));
}

// The result of an operation of which one operand or both are NaNs, or unsupported.
INLINE number nan_of(number a, number b) {
    if (a.kind == UNSUPPORTED || b.kind == UNSUPPORTED) return INVALID;
    if (a.kind != b.kind) return quieted(a.kind == NAN ? a : b);
    if (a.mantissa == b.mantissa) return quieted(a.negative ? b : a);
    return quieted(a.mantissa > b.mantissa ? a : b);
}

#define PASS_ON_NANS(a, b) \
    if (a.kind >= NAN || b.kind >= NAN) return packed(nan_of(a, b))
