// Takes operands off the guest's x87 stack, and puts softfloat's results back.
#include "../conversions.c"
#include "../transcendental.c"
#include "../x87.c"
#include "frame.h"

#define X87(...) __asm__ volatile(__VA_ARGS__)

INLINE real pop(void) {
    vector bits = {0};
    X87("fstpt %0" : "+m"(bits));
    return soft_from_extended(bits);
}

INLINE void push(real x) {
    vector bits = soft_to_extended(x);
    X87("fldt %0" : : "m"(bits));
}

INLINE u16 control(void) {
    u16 word;
    X87("fnstcw %0" : "=m"(word));
    return word;
}

static void set_conditions(u32 which, u32 values) {
    u16 status;
    X87("fnstsw %0" : "=m"(status));
    if ((status & which) == values) return;
    u32 environment[7];
    X87("fnstenv %0" : "=m"(environment));
    environment[1] = (environment[1] & ~which) | values;
    X87("fldenv %0" : : "m"(environment));
}

static void remainder(int to_nearest) {
    real a = pop(), b = pop();
    u32 conditions;
    push(b), push(remainder_of(a, b, to_nearest, &conditions));
    set_conditions(C0 | C1 | C2 | C3, conditions);
}

FIXUP(fprem) { remainder(0); }
FIXUP(fprem1) { remainder(1); }

FIXUP(fscale) {
    real a = pop(), b = pop();
    push(b), push(soft_scale(a, b, control()));
}

FIXUP(fxtract) {
    real x = pop();
    push(soft_exponent(x)), push(soft_significand(x));
}

FIXUP(load_constant) { push(soft_constant(frame->immediate - 0xe9, control())); }

// Unicorn's own fistp is right, and its fisttp is not.
FIXUP(fisttp) {
    u16 before = control(), chopping = before | CHOP << 10;
    X87("fldcw %0" : : "m"(chopping));
    if (frame->opcode == 0xdf) X87("fistps %0" : "=m"(*(u16 *)frame->operand));
    if (frame->opcode == 0xdb) X87("fistpl %0" : "=m"(*(u32 *)frame->operand));
    if (frame->opcode == 0xdd) X87("fistpll %0" : "=m"(*(u64 *)frame->operand));
    X87("fldcw %0" : : "m"(before));
}

FIXUP(fbstp) {
    vector digits = soft_to_bcd(pop(), control());
    __builtin_memcpy(frame->operand, &digits, 10);
}

FIXUP(f2xm1) { push(soft_exp2m1(pop(), control())); }
FIXUP(fyl2x) { real x = pop(); push(soft_ylog2x(pop(), x, control())); }
FIXUP(fyl2xp1) { real x = pop(); push(soft_ylog2xp1(pop(), x, control())); }
FIXUP(fpatan) { real x = pop(); push(soft_atan2(pop(), x, control())); }

// An angle that is too large sets C2, and stays as it is.
static real pop_angle(void) {
    real angle = pop();
    set_conditions(C2, soft_too_large(angle));
    return angle;
}

FIXUP(fsin) { push(soft_sin(pop_angle(), control())); }
FIXUP(fcos) { push(soft_cos(pop_angle(), control())); }

FIXUP(fsincos) {
    real angle = pop_angle();
    push(soft_sin(angle, control()));
    if (!soft_too_large(angle)) push(soft_cos(angle, control()));
}

FIXUP(fptan) {
    real angle = pop_angle(), tangent = soft_tan(angle, control());
    push(tangent);
    if (!soft_too_large(angle)) push(unpacked(tangent).kind >= NAN ? tangent : packed(ONE));
}
