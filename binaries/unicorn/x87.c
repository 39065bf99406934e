// The x87 instructions that have one right result.
#include "../softfloat/long_division.h"
#include "real.h"

static real rebuild(u64 mantissa, int power, int negative) {
    if (!mantissa) return signed_as(ZERO, negative);
    int shift = __builtin_clzll(mantissa), exponent = power + BIAS - shift;
    mantissa <<= shift;
    if (exponent > 0) return (real){mantissa, exponent, negative};
    return (real){mantissa >> (1 - exponent), 0, negative};
}

static real reduce(real a, real b, int to_nearest, u32 *conditions) {
    int power = normalise(&a), divisor_power = normalise(&b);
    struct division result = divide(a.mantissa, power, b.mantissa, divisor_power, to_nearest);
    *conditions = result.conditions;
    return rebuild(result.left, result.power, a.negative ^ result.changes_sign);
}

static void remainder(int to_nearest) {
    real a = pop(), b = pop(), result = a;
    u32 conditions = 0;
    if (is_nan(a) || is_nan(b)) result = nan_of(a, b);
    else if (is_infinite(a) || is_zero(b)) result = INVALID;
    else if (!is_zero(a) && !is_infinite(b)) result = reduce(a, b, to_nearest, &conditions);
    // Unicorn's own remainder of a small whole number by 1 is the quickest way to these bits.
    int quotient = 8 | (conditions & C0 ? 4 : 0) | (conditions & C3 ? 2 : 0) | !!(conditions & C1);
    X87("fld1; fildl %0; fprem; fstp %%st(0); fstp %%st(0)" : : "m"(quotient));
    if (conditions & C2) set_c2(1);
    push(b), push(result);
}

ROUTINE(fprem) { remainder(0); }
ROUTINE(fprem1) { remainder(1); }

ROUTINE(fscale) {
    real a = pop(), b = pop(), special;
    if (is_nan(a) || is_nan(b)) {
        special = nan_of(a, b);
    } else if (is_infinite(b)) {
        special = product(a, b.negative ? ZERO : INFINITE);
    } else {
        u16 control = set_control_bits(FULL_PRECISION);
        push(b), push(a);
        X87("fscale");
        return restore_control(control);
    }
    push(b), push(special);
}

ROUTINE(fxtract) {
    real x = pop();
    if (is_nan(x)) {
        push(x = quiet(x));
    } else if (is_zero(x) || is_infinite(x)) {
        push(signed_as(INFINITE, is_zero(x)));
    } else {
        int power = normalise(&x);
        X87("fildl %0" : : "m"(power));
        x.exponent = BIAS;
    }
    push(x);
}

// The CPU holds these to 66 bits, and rounds them as the control word says.
static void push_constant(u64 rounded_down, u16 exponent, int is_nearer_above) {
    u16 control;
    X87("fnstcw %0" : "=m"(control));
    u16 rounding = control & ROUNDING;
    push((real){rounded_down + (rounding ? rounding == UP : is_nearer_above), exponent, 0});
}

ROUTINE(fldpi) { push_constant(0xc90fdaa22168c234, BIAS + 1, 1); }
ROUTINE(fldl2t) { push_constant(0xd49a784bcd1b8afe, BIAS + 1, 0); }
ROUTINE(fldl2e) { push_constant(0xb8aa3b295c17f0bb, BIAS, 1); }
ROUTINE(fldlg2) { push_constant(0x9a209a84fbcff798, BIAS - 2, 1); }
ROUTINE(fldln2) { push_constant(0xb17217f7d1cf79ab, BIAS - 1, 1); }

ROUTINE(fisttp) {
    u16 control = set_control_bits(CHOP);
    if (frame->opcode == 0xdf) X87("fistps %0" : "=m"(*(u16 *)frame->operand));
    if (frame->opcode == 0xdb) X87("fistpl %0" : "=m"(*(u32 *)frame->operand));
    if (frame->opcode == 0xdd) X87("fistpll %0" : "=m"(*(u64 *)frame->operand));
    restore_control(control);
}

ROUTINE(fbstp) {
    real x = pop(), *digits = frame->operand;
    long long whole, most = 999999999999999999;
    push(x);
    X87("fistpll %0" : "=m"(whole));
    push(whole < -most || whole > most ? INVALID : x);
    if (whole < -most || whole > most) {
        X87("fstpt %0" : "=m"(*digits));
    } else {
        X87("fbstp %0" : "=m"(*digits));
        digits->negative = x.negative;  // Unicorn loses that of a zero
    }
}
