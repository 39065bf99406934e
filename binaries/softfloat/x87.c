// x87 arithmetic. `control` is always the control word.
#include "arithmetic.h"
#include "real.h"

enum operation { ADD, SUBTRACT, MULTIPLY, DIVIDE };

INLINE number computed(enum operation operation, number a, number b, enum rounding mode) {
    if (operation == MULTIPLY) return product(a, b);
    if (operation == DIVIDE) return quotient(a, b);
    return sum(a, operation == ADD ? b : negated(b), mode);
}

INLINE real packed_to_precision(number x, u32 control) {
    format to = {precision_of(control), EXTENDED.most_power};
    return packed(rounded(x, to, rounding_of(control)));
}

RARE real in_general(real first, real second, u32 control, enum operation operation) {
    number a = unpacked(first), b = unpacked(second);
    PASS_ON_NANS(a, b);
    return packed_to_precision(computed(operation, a, b, rounding_of(control)), control);
}

// Takes apart, with no branch, a number so far from the limits that no operation can reach them.
INLINE int is_moderate(real x, number *parts) {
    int plain_exponent = x[0] >> 52 & 0x7ff, boxed = plain_exponent == 0x7ff;
    u64 mantissa = boxed ? boxed_mantissa(x) : x[0] << 11 | LEADING;
    int power = boxed ? boxed_exponent(x) - BIAS : plain_exponent - 1023;
    *parts = (number){FINITE, x[0] >> 63, power, mantissa};
    return ((u32)(power + 1000) <= 2000) & (mantissa >= LEADING) & (x[0] << 1 != 0xffeull << 52);
}

// MinGW's programs spend their time here, at 64 bits and rounding to nearest.
INLINE real operate(enum operation operation, real first, real second, u32 control) {
    number a, b;
    if (LIKELY(is_moderate(first, &a) & is_moderate(second, &b) & ((control & 0xf00) == 0x300))) {
        number x = computed(operation, a, b, NEAREST);
        x.mantissa += rounds_up(x, NEAREST);
        if (LIKELY(x.mantissa & 0x7ff)) return box(x.negative, x.power + BIAS, x.mantissa);
        if (x.mantissa) return x.kind = FINITE, packed(x);
    }
    return in_general(first, second, control, operation);
}

real EXPORT(add)(real a, real b, u32 control) { return operate(ADD, a, b, control); }
real EXPORT(sub)(real a, real b, u32 control) { return operate(SUBTRACT, a, b, control); }
real EXPORT(mul)(real a, real b, u32 control) { return operate(MULTIPLY, a, b, control); }
real EXPORT(div)(real a, real b, u32 control) { return operate(DIVIDE, a, b, control); }

real EXPORT(sqrt)(real value, u32 control) {
    number x = unpacked(value);
    PASS_ON_NANS(x, x);
    return packed_to_precision(square_root(x), control);
}

real EXPORT(round)(real value, u32 control) {
    number x = unpacked(value);
    PASS_ON_NANS(x, x);
    return packed(rounded_to_integer(x, rounding_of(control)));
}

real EXPORT(scale)(real value, real by, u32 control) {
    number x = unpacked(value), n = unpacked(by);
    PASS_ON_NANS(x, n);
    if (n.kind == INFINITE) return packed(product(x, n.negative ? zero(0) : n));
    if (x.kind == FINITE && n.kind == FINITE && n.power >= 0) {
        int steps = n.power > 16 ? 1 << 17 : n.mantissa >> (63 - n.power);
        x.power += n.negative ? -steps : steps;
    }
    return packed_in_full(x, control);
}

real EXPORT(exponent)(real value) {
    number x = unpacked(value);
    PASS_ON_NANS(x, x);
    return packed(x.kind == FINITE ? from_integer(x.power) : infinity(x.kind == ZERO));
}

real EXPORT(significand)(real value) {
    number x = unpacked(value);
    PASS_ON_NANS(x, x);
    return x.power = 0, packed(x);
}

INLINE real remainder_of(real dividend, real divisor, int to_nearest, u32 *conditions) {
    number a = unpacked(dividend), b = unpacked(divisor);
    *conditions = 0;
    PASS_ON_NANS(a, b);
    if (a.kind == INFINITE || b.kind == ZERO) return packed(INVALID);
    if (a.kind == ZERO || b.kind == INFINITE) return packed(a);
    struct division result = divide(a.mantissa, a.power, b.mantissa, b.power, to_nearest);
    *conditions = result.conditions;
    return packed(normalised(a.negative ^ result.changes_sign, result.power, result.left));
}

static u32 remainder_conditions;

real EXPORT(remainder)(real dividend, real divisor, int to_nearest) {
    return remainder_of(dividend, divisor, to_nearest, &remainder_conditions);
}

u32 EXPORT(remainder_status)(void) { return remainder_conditions; }

u32 EXPORT(compare)(real first, real second) {
    enum { GREATER = 0, LESS = C0, EQUAL = C3, UNORDERED = C0 | C2 | C3 };
    number a = unpacked(first), b = unpacked(second);
    if (a.kind >= NAN || b.kind >= NAN) return UNORDERED;
    if (a.kind == ZERO && b.kind == ZERO) return EQUAL;
    if (a.negative != b.negative) return a.negative ? LESS : GREATER;
    if (a.kind == b.kind && a.power == b.power && a.mantissa == b.mantissa) return EQUAL;
    int is_larger = a.kind != b.kind     ? a.kind > b.kind
                    : a.power != b.power ? a.power > b.power
                                         : a.mantissa > b.mantissa;
    return is_larger == a.negative ? LESS : GREATER;
}

u32 EXPORT(classify)(real value) {
    static const u32 classes[] = {[ZERO] = C3, C2, C2 | C0, C0, [UNSUPPORTED] = 0};
    number x = unpacked(value);
    int is_denormal = x.kind == FINITE && is_boxed(value) && !boxed_exponent(value);
    return classes[x.kind] | (is_denormal ? C3 : 0) | (x.negative ? C1 : 0);
}

// In the order of their opcodes: fldl2t, fldl2e, fldpi, fldlg2, fldln2.
real EXPORT(constant)(u32 index, u32 control) {
    static const number constants[] = {
        {FINITE, 0, 1, 0xd49a784bcd1b8afe, 0x492bf6ff4dafdb4c},
        {FINITE, 0, 0, 0xb8aa3b295c17f0bb, 0xbe87fed0691d3e88},
        {FINITE, 0, 1, 0xc90fdaa22168c234, 0xc4c6628b80dc1cd1},
        {FINITE, 0, -2, 0x9a209a84fbcff798, 0x8f8959ac0b7c9178},
        {FINITE, 0, -1, 0xb17217f7d1cf79ab, 0xc9e3b39803f2f6af},
    };
    return packed_in_full(constants[index], control);
}
