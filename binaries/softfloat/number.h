// Floating-point numbers of any format, taken apart, and rounding them to a format.
//
// Exceptions are masked and not recorded. No result depends on the host's floating point.
#pragma once

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef unsigned __int128 u128;
typedef u64 vector __attribute__((vector_size(16)));

#define INLINE static inline __attribute__((always_inline))
#define RARE static __attribute__((noinline, cold))
#ifdef __wasm__
#define EXPORT(name) __attribute__((export_name(#name))) soft_##name
#else  // Unicorn's fixups include the source, and keep what they call
#define EXPORT(name) static __attribute__((unused)) soft_##name
#endif
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

#define LEADING (1ull << 63)
#define QUIET (1ull << 62)

enum kind { ZERO, FINITE, INFINITE, NAN, UNSUPPORTED };
enum rounding { NEAREST, DOWN, UP, CHOP };

// A finite one is mantissa / 2^63 * 2^power, with the leading bit set. `extra` goes on below the
// mantissa until it is rounded; its lowest bit stands for everything further down.
typedef struct {
    enum kind kind;
    int negative, power;
    u64 mantissa, extra;
} number;

typedef struct { int bits, most_power; } format;

#define HALF ((format){11, 15})
#define SINGLE ((format){24, 127})
#define DOUBLE ((format){53, 1023})
#define EXTENDED ((format){64, 16383})
#define INVALID ((number){NAN, 1, 0, LEADING | QUIET})

INLINE number zero(int negative) { return (number){ZERO, negative}; }
INLINE number infinity(int negative) { return (number){INFINITE, negative, 0, LEADING}; }
INLINE number negated(number x) { return x.negative ^= 1, x; }
INLINE number quieted(number x) { return x.mantissa |= QUIET, x; }

INLINE number normalised(int negative, int power, u64 mantissa) {
    if (!mantissa) return zero(negative);
    int shift = __builtin_clzll(mantissa);
    return (number){FINITE, negative, power - shift, mantissa << shift};
}

INLINE u128 digits_of(number x) { return (u128)x.mantissa << 64 | x.extra; }

INLINE u128 shifted(u128 digits, u32 down) {
    u64 high = digits >> 64, low = digits;
    if (down >= 64) return down < 128 ? high >> (down - 64) : 0;
    return (u128)(high >> down) << 64 | (high << 1 << (63 - down) | low >> down);
}

// The number digits / 2^127 * 2^power.
INLINE number from_digits(int negative, int power, u128 digits) {
    u64 high = digits >> 64, low = digits;
    if (!high) return normalised(negative, power - 64, low);
    int shift = __builtin_clzll(high);
    high = high << shift | low >> 1 >> (63 - shift);
    return (number){FINITE, negative, power - shift, high, low << shift};
}

INLINE number from_integer(long long value) {
    return normalised(value < 0, 63, value < 0 ? -(u64)value : value);
}

// Moves the mantissa down into `extra`, and leaves the power alone.
INLINE number shifted_down(number x, u32 by) {
    u64 high = x.mantissa, low = x.extra;
    if (by >= 128) x.mantissa = 0, x.extra = (high | low) != 0;
    else if (by > 64)
        x.mantissa = 0, x.extra = high >> (by - 64) | ((high << (128 - by) | low) != 0);
    else if (by == 64) x.mantissa = 0, x.extra = high | (low != 0);
    else if (by) x.mantissa = high >> by, x.extra = high << (64 - by) | (low != 0);
    return x;
}

INLINE int is_away_from_zero(enum rounding mode, int negative) {
    return mode == (negative ? DOWN : UP);
}

// Whether dropping `extra` adds one to the mantissa.
INLINE int rounds_up(number x, enum rounding mode) {
    if (LIKELY(mode == NEAREST)) return (x.extra | (x.mantissa & 1)) > LEADING;
    return x.extra && is_away_from_zero(mode, x.negative);
}

// To a number of bits, which may be none or fewer, with no limit on the power.
INLINE number rounded_to_bits(number x, int bits, enum rounding mode) {
    x = shifted_down(x, 64 - bits);
    int up = rounds_up(x, mode);
    u64 kept = x.mantissa + up;
    if (!kept && up) return (number){FINITE, x.negative, x.power + 1, LEADING};
    return normalised(x.negative, x.power + 64 - bits, kept);
}

INLINE number rounded(number x, format to, enum rounding mode) {
    if (x.kind != FINITE) return x;
    int below_normal = 1 - to.most_power - x.power;
    x = rounded_to_bits(x, to.bits - (below_normal > 0 ? below_normal : 0), mode);
    if (LIKELY(x.power <= to.most_power)) return x;
    if (mode == NEAREST || is_away_from_zero(mode, x.negative)) return infinity(x.negative);
    return (number){FINITE, x.negative, to.most_power, ~0ull << (64 - to.bits)};
}

INLINE number rounded_to_integer(number x, enum rounding mode) {
    return x.kind == FINITE && x.power < 63 ? rounded_to_bits(x, x.power + 1, mode) : x;
}

INLINE int sign_place(format of) { return of.bits == 11 ? 15 : of.bits == 24 ? 31 : 63; }

// The bits of a half, a single or a double.
INLINE number from_bits(u64 bits, format from) {
    int top = 2 * from.most_power + 1, exponent = bits >> (from.bits - 1) & top;
    int negative = bits >> sign_place(from) & 1;
    u64 fraction = bits << (64 - from.bits) & ~LEADING;
    if (exponent == top)
        return (number){fraction ? NAN : INFINITE, negative, 0, fraction | LEADING};
    if (!exponent) return normalised(negative, 1 - from.most_power, fraction);
    return (number){FINITE, negative, exponent - from.most_power, fraction | LEADING};
}

// Of a number that has been rounded to the format.
INLINE u64 to_bits(number x, format to) {
    u64 sign = (u64)x.negative << sign_place(to), digits = x.mantissa >> (64 - to.bits);
    int exponent = x.kind == FINITE ? x.power + to.most_power : 2 * to.most_power + 1;
    if (x.kind == ZERO) return sign;
    if (exponent <= 0) return sign | digits >> (1 - exponent);
    return sign | (((u64)(exponent - 1) << (to.bits - 1)) + digits);
}
