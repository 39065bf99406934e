// The five basic operations, exact enough to be rounded once. No operand is a NaN.
#pragma once
#include "long_division.h"
#include "number.h"

// WebAssembly has no such instruction, and the compiler's routine would pass through memory.
INLINE u128 full_product(u64 a, u64 b) {
    u64 low = (a & 0xffffffff) * (b & 0xffffffff);
    u64 first = (a >> 32) * (b & 0xffffffff) + (low >> 32);
#ifdef __wasm__
    __asm__("" : "+r"(first));  // or it sees what this is, and calls that routine
#endif
    u64 second = (a & 0xffffffff) * (b >> 32) + (first & 0xffffffff);
    return (u128)((a >> 32) * (b >> 32) + (first >> 32) + (second >> 32)) << 64 | a * b;
}

INLINE number finite_sum(number a, number b, enum rounding mode) {
    if (a.power < b.power || (a.power == b.power && a.mantissa < b.mantissa)) {
        number larger = b;
        b = a, a = larger;
    }
    b = shifted_down(b, a.power - b.power);
    if (a.negative == b.negative) {
        a.mantissa += b.mantissa, a.extra = b.extra;
        if (a.mantissa >= b.mantissa) return a;
        a = shifted_down(a, 1);
        return a.mantissa |= LEADING, a.power++, a;
    }
    u64 high = a.mantissa - b.mantissa - (b.extra != 0), low = -b.extra;
    if (!high) return low ? normalised(a.negative, a.power - 64, low) : zero(mode == DOWN);
    int shift = __builtin_clzll(high);
    high = high << shift | low >> 1 >> (63 - shift);
    return (number){FINITE, a.negative, a.power - shift, high, low << shift};
}

INLINE number sum(number a, number b, enum rounding mode) {
    if (a.kind == FINITE && b.kind == FINITE) return finite_sum(a, b, mode);
    if (a.kind != b.kind) return a.kind > b.kind ? a : b;
    if (a.negative == b.negative) return a;
    return a.kind == ZERO ? zero(mode == DOWN) : INVALID;
}

INLINE number product(number a, number b) {
    int negative = a.negative ^ b.negative;
    if (a.kind == INFINITE || b.kind == INFINITE)
        return a.kind == ZERO || b.kind == ZERO ? INVALID : infinity(negative);
    if (a.kind == ZERO || b.kind == ZERO) return zero(negative);
    u128 full = full_product(a.mantissa, b.mantissa);
    int carried = full >> 127;
    full = carried ? full : full << 1;
    return (number){FINITE, negative, a.power + b.power + carried, full >> 64, full};
}

INLINE number quotient(number a, number b) {
    int negative = a.negative ^ b.negative;
    if (a.kind != FINITE || b.kind != FINITE)
        return a.kind == b.kind ? INVALID : a.kind > b.kind ? infinity(negative) : zero(negative);
    int smaller = a.mantissa < b.mantissa;
    u64 left = smaller ? a.mantissa : a.mantissa >> 1;
    u64 digits = quotient_digit(&left, smaller ? 0 : (a.mantissa & 1) << 31, b.mantissa) << 32;
    digits |= quotient_digit(&left, 0, b.mantissa);
    // What is left is never exactly half.
    u64 extra = (left > b.mantissa - left ? LEADING : 0) | (left != 0);
    return (number){FINITE, negative, a.power - b.power - smaller, digits, extra};
}

// The host's own root is only a first guess, which the integers then correct.
INLINE number square_root(number x) {
    if (x.negative && x.kind != ZERO) return INVALID;
    if (x.kind != FINITE) return x;
    int halved = !(x.power & 1);
    u128 square = (u128)(x.mantissa >> halved) << 64 | (x.mantissa & halved) << 63;
    double guess = __builtin_sqrt((double)(u64)(square >> 64)) * 0x1p32;
    u64 root = guess < 0x1p64 ? (u64)guess : ~0ull;
    long long error = (__int128)(square - full_product(root, root)) >> 32;
    long long step = (long long)(error * 0x1p31 / guess) - 2;  // so that it stays below
    root += step;
    u128 left = square - full_product(root, root);
    for (; left > 2 * (u128)root; root++) left -= 2 * (u128)root + 1;
    return (number){FINITE, 0, x.power >> 1, root, (left > root ? LEADING : 0) | (left != 0)};
}
