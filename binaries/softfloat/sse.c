// SSE arithmetic under any MXCSR: its rounding, flush-to-zero, denormals-are-zero and NaNs.
#include "arithmetic.h"

typedef u32 singles __attribute__((vector_size(16)));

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
