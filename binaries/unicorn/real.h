// x87 numbers as integers, and the guest's x87 stack.
//
// The routines work on that stack as the guest left it, so none may hold more values on it than
// its instruction would.
#pragma once
#include "frame.h"

typedef struct { u64 mantissa; u16 exponent : 15, negative : 1; } real;

enum { BIAS = 16383, SPECIAL = 0x7fff };
enum { C0 = 0x100, C1 = 0x200, C2 = 0x400, C3 = 0x4000 };
enum { FULL_PRECISION = 0x300, ROUNDING = 0xc00, DOWN = 0x400, UP = 0x800, CHOP = 0xc00 };

#define LEADING (1ull << 63)
#define ZERO ((real){0, 0, 0})
#define ONE ((real){LEADING, BIAS, 0})
#define INFINITE ((real){LEADING, SPECIAL, 0})
#define INVALID ((real){LEADING | LEADING >> 1, SPECIAL, 1})
#define X87(...) __asm__ volatile(__VA_ARGS__)

static inline real pop(void) { real x; X87("fstpt %0" : "=m"(x)); return x; }
static inline void push(real x) { X87("fldt %0" : : "m"(x)); }
static inline real signed_as(real x, int negative) { x.negative = negative; return x; }

static inline int is_zero(real x) { return !x.exponent && !x.mantissa; }
static inline int is_infinite(real x) { return x.exponent == SPECIAL && x.mantissa == LEADING; }
// Encodings that the x87 does not support count too, as they also give a NaN.
static inline int is_nan(real x) {
    return x.exponent == SPECIAL ? x.mantissa != LEADING : x.exponent && x.mantissa < LEADING;
}

// Shifts the mantissa of a finite number other than zero to the top, and gives its power of two.
static inline int normalise(real *x) {
    int shift = __builtin_clzll(x->mantissa);
    x->mantissa <<= shift;
    return (x->exponent ? x->exponent : 1) - BIAS - shift;
}

// Gives the control word as it was.
static inline u16 set_control_bits(u16 bits) {
    u16 before, after;
    X87("fnstcw %0" : "=m"(before));
    after = before | bits;
    X87("fldcw %0" : : "m"(after));
    return before;
}
static inline void restore_control(u16 control) { X87("fldcw %0" : : "m"(control)); }

static inline void set_c2(int value) {
    u32 environment[7];
    X87("fnstenv %0" : "=m"(environment));
    environment[1] = (environment[1] & ~C2) | value * C2;
    X87("fldenv %0" : : "m"(environment));
}

// Unicorn's own arithmetic picks between NaNs as the x87 does.
static inline real nan_of(real a, real b) { push(a), push(b); X87("faddp"); return pop(); }
static inline real quiet(real x) { push(x); X87("fadd %st(0), %st(0)"); return pop(); }

// Whatever the control word's precision, which binds only the four basic operations and fsqrt.
static inline real product(real a, real b) {
    u16 control = set_control_bits(FULL_PRECISION);
    push(a), push(b);
    X87("fmulp");
    restore_control(control);
    return pop();
}
