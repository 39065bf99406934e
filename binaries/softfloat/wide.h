// Arithmetic on all 128 bits of a number's mantissa and `extra`, which truncates.
#pragma once
#include "arithmetic.h"

INLINE u128 high_product(u128 a, u128 b) {
    u128 middle = (full_product(a >> 64, b) >> 64) + (full_product(a, b >> 64) >> 64);
    return full_product(a >> 64, b >> 64) + middle;
}

static number times(number a, number b) {
    if (a.kind != FINITE || b.kind != FINITE) return product(a, b);
    u128 digits = high_product(digits_of(a), digits_of(b));
    return from_digits(a.negative ^ b.negative, a.power + b.power + 1, digits);
}

static number plus(number a, number b) {
    if (a.kind == ZERO || b.kind == ZERO) return a.kind == ZERO ? b : a;
    int power = (a.power > b.power ? a.power : b.power) + 1;
    u128 first = shifted(digits_of(a), power - a.power);
    u128 second = shifted(digits_of(b), power - b.power);
    if (a.negative == b.negative) return from_digits(a.negative, power, first + second);
    if (first == second) return zero(0);
    if (first > second) return from_digits(a.negative, power, first - second);
    return from_digits(b.negative, power, second - first);
}

static number minus(number a, number b) { return plus(a, negated(b)); }

// Two rounds of 64 bits each.
static number over(number a, number b) {
    number first = quotient(a, b);
    if (first.kind != FINITE) return first;
    first.extra = 0;
    return plus(first, quotient(minus(a, times(first, b)), b));
}

#define UNIT ((u128)1 << 127)

// The sum of terms[i] / UNIT * z^i. It must lie below 2, and |z| below 1.
static number series(const u128 *terms, int count, number z) {
    u128 fraction = z.kind == ZERO ? 0 : shifted(digits_of(z), -1 - z.power);
    u128 total = terms[--count];
    while (count--) {
        u128 rest = high_product(total, fraction);
        total = z.negative ? terms[count] - rest : terms[count] + rest;
    }
    return from_digits(0, 0, total);
}
