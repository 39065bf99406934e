// SSE arithmetic under any MXCSR: its rounding, flush-to-zero, denormals-are-zero and NaNs.
#include "arithmetic.h"

typedef u32 singles __attribute__((vector_size(16)));
typedef unsigned short halves __attribute__((vector_size(16)));

enum operation { ADD, SUBTRACT, MULTIPLY, DIVIDE, ROOT };
enum { DENORMALS_ARE_ZERO = 0x40, FLUSH_TO_ZERO = 0x8000 };

INLINE enum rounding rounding_of(u32 mxcsr) { return mxcsr >> 13 & 3; }
INLINE int is_tiny(number x, format in) { return x.kind == FINITE && x.power < 1 - in.most_power; }

INLINE number operand(u64 bits, format from, u32 mxcsr) {
    number x = from_bits(bits, from);
    return mxcsr & DENORMALS_ARE_ZERO && is_tiny(x, from) ? zero(x.negative) : x;
}

INLINE u64 result(number x, format to, u32 mxcsr) {
    enum rounding mode = rounding_of(mxcsr);
    // x86 decides what is tiny after rounding, as if the exponent had no limit.
    if (mxcsr & FLUSH_TO_ZERO && is_tiny(x, to) && is_tiny(rounded_to_bits(x, to.bits, mode), to))
        x = zero(x.negative);
    return to_bits(x.kind == NAN ? quieted(x) : rounded(x, to, mode), to);
}

INLINE u64 operate(enum operation operation, u64 first, u64 second, format in, u32 mxcsr) {
    number a = operand(first, in, mxcsr), b = operand(second, in, mxcsr), x;
    if (a.kind == NAN && operation != ROOT) x = a;
    else if (b.kind == NAN) x = b;
    else if (operation == ROOT) x = square_root(b);
    else if (operation == DIVIDE) x = quotient(a, b);
    else if (operation == MULTIPLY) x = product(a, b);
    else x = sum(a, operation == ADD ? b : negated(b), rounding_of(mxcsr));
    return result(x, in, mxcsr);
}

// These two compute the first `lanes` lanes, and keep the others of `a`.
singles EXPORT(singles)(enum operation operation, singles a, singles b, u32 mxcsr, int lanes) {
    for (int i = 0; i < lanes; i++) a[i] = operate(operation, a[i], b[i], SINGLE, mxcsr);
    return a;
}

vector EXPORT(doubles)(enum operation operation, vector a, vector b, u32 mxcsr, int lanes) {
    for (int i = 0; i < lanes; i++) a[i] = operate(operation, a[i], b[i], DOUBLE, mxcsr);
    return a;
}

singles EXPORT(narrow)(vector doubles, u32 mxcsr) {
    singles to = {0};
    for (int i = 0; i < 2; i++) to[i] = result(operand(doubles[i], DOUBLE, mxcsr), SINGLE, mxcsr);
    return to;
}

vector EXPORT(widen)(singles from, u32 mxcsr) {
    vector to = {0};
    for (int i = 0; i < 2; i++) to[i] = result(operand(from[i], SINGLE, mxcsr), DOUBLE, mxcsr);
    return to;
}

singles EXPORT(integers_to_singles)(singles lanes, u32 mxcsr) {
    for (int i = 0; i < 4; i++) lanes[i] = result(from_integer((int)lanes[i]), SINGLE, mxcsr);
    return lanes;
}

u64 EXPORT(long_to_single)(long long n, u32 mxcsr) { return result(from_integer(n), SINGLE, mxcsr); }
u64 EXPORT(long_to_double)(long long n, u32 mxcsr) { return result(from_integer(n), DOUBLE, mxcsr); }

// F16C. Halves are never flushed, as operands or as results.
singles EXPORT(from_halves)(halves from) {
    singles to;
    for (int i = 0; i < 4; i++) to[i] = result(from_bits(from[i], HALF), SINGLE, 0);
    return to;
}

halves EXPORT(to_halves)(singles from, u32 mxcsr) {
    halves to = {0};
    for (int i = 0; i < 4; i++)
        to[i] = result(operand(from[i], SINGLE, mxcsr), HALF, mxcsr & ~FLUSH_TO_ZERO);
    return to;
}

// FMA. A product of doubles leaves the low 22 of its 128 bits clear, so bits are lost only from a
// term that is too small to cancel the other.
INLINE u128 aligned(number x, int power) {
    int clear = x.extra ? __builtin_ctzll(x.extra) : 64 + __builtin_ctzll(x.mantissa);
    return shifted(digits_of(x), power - x.power) | (power - x.power > clear);
}

INLINE number long_sum(number a, number b, enum rounding mode) {
    if (a.kind != FINITE || b.kind != FINITE) return sum(a, b, mode);
    int power = (a.power > b.power ? a.power : b.power) + 1;
    u128 first = aligned(a, power), second = aligned(b, power);
    if (a.negative == b.negative) return from_digits(a.negative, power, first + second);
    if (first == second) return zero(mode == DOWN);
    if (first > second) return from_digits(a.negative, power, first - second);
    return from_digits(b.negative, power, second - first);
}

static u64 fuse(u64 first, u64 second, u64 third, int negate, int subtract, format in, u32 mxcsr) {
    number a = operand(first, in, mxcsr), b = operand(second, in, mxcsr);
    number c = operand(third, in, mxcsr), x;
    if (a.kind == NAN) x = a;
    else if (b.kind == NAN) x = b;
    else if (c.kind == NAN) x = c;
    else if ((x = product(negate ? negated(a) : a, b)).kind != NAN)
        x = long_sum(x, subtract ? negated(c) : c, rounding_of(mxcsr));
    return result(x, in, mxcsr);
}

// `subtract` has a bit for each lane.
singles EXPORT(fused_singles)(singles a, singles b, singles c, int negate, int subtract, u32 mxcsr) {
    for (int i = 0; i < 4; i++)
        a[i] = fuse(a[i], b[i], c[i], negate, subtract >> i & 1, SINGLE, mxcsr);
    return a;
}

vector EXPORT(fused_doubles)(vector a, vector b, vector c, int negate, int subtract, u32 mxcsr) {
    for (int i = 0; i < 2; i++)
        a[i] = fuse(a[i], b[i], c[i], negate, subtract >> i & 1, DOUBLE, mxcsr);
    return a;
}
