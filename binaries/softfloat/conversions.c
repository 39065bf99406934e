// Between x87 registers and the formats of memory.
#include "real.h"

real EXPORT(from_extended)(vector bits) {
    int exponent = bits[1] & SPECIAL;
    real boxed = box(bits[1] >> 15 & 1, exponent, bits[0]);
    number x = unpacked(boxed);
    return x.kind >= NAN || (x.kind == FINITE && !exponent) ? boxed : packed(x);
}

vector EXPORT(to_extended)(real value) {
    u64 sign = value[0] >> 63 << 15;
    if (is_boxed(value)) return (vector){boxed_mantissa(value), sign | boxed_exponent(value)};
    number x = unpacked(value);
    return (vector){x.mantissa, sign | (x.kind == FINITE ? x.power + BIAS : x.kind ? SPECIAL : 0)};
}

// A signalling NaN stays one, since that decides between two NaNs.
real EXPORT(from_single)(u32 bits) { return packed(from_bits(bits, SINGLE)); }
real EXPORT(from_double)(u64 bits) { return packed(from_bits(bits, DOUBLE)); }
real EXPORT(from_integer)(long long value) { return packed(from_integer(value)); }

INLINE u64 stored(real value, format to, u32 control) {
    number x = unpacked(value);
    return to_bits(x.kind >= NAN ? nan_of(x, x) : rounded(x, to, rounding_of(control)), to);
}

u32 EXPORT(to_single)(real value, u32 control) { return stored(value, SINGLE, control); }
u64 EXPORT(to_double)(real value, u32 control) { return stored(value, DOUBLE, control); }

// All ones for what is too large, or no number.
INLINE u64 whole_magnitude(real value, u32 control) {
    number x = rounded_to_integer(unpacked(value), rounding_of(control));
    if (x.kind == ZERO) return 0;
    return x.kind == FINITE && x.power < 63 ? x.mantissa >> (63 - x.power) : ~0ull;
}

long long EXPORT(to_integer)(real value, u32 control, int bits) {
    u64 magnitude = whole_magnitude(value, control), limit = 1ull << (bits - 1);
    return magnitude >= limit ? -limit : value[0] >> 63 ? -magnitude : magnitude;
}

enum { DIGITS = 18 };

real EXPORT(from_bcd)(vector digits) {
    u64 value = 0;
    for (int i = DIGITS; i--;) value = value * 10 + (digits[i / 16] >> i % 16 * 4 & 15);
    return packed(normalised(digits[1] >> 15 & 1, 63, value));
}

vector EXPORT(to_bcd)(real value, u32 control) {
    u64 magnitude = whole_magnitude(value, control);
    vector digits = {0, value[0] >> 63 << 15};
    for (int i = 0; i < DIGITS; i++, magnitude /= 10)
        digits[i / 16] |= magnitude % 10 << i % 16 * 4;
    return magnitude ? (vector){LEADING | QUIET, 0xffff} : digits;
}
