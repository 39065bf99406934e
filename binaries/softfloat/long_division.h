// The heart of fprem and fprem1. Unicorn's routines use it too, so it needs only 64-bit integers.
#pragma once

struct division {
    unsigned long long left;  // times 2^(power - 63)
    int power, changes_sign;
    unsigned conditions;  // C0 to C3, in their places in the status word
};

// Both mantissas have their leading bit set. Like a CPU, it crosses a wide gap in parts.
static inline struct division divide(unsigned long long left, int power, unsigned long long divisor,
                                     int divisor_power, int to_nearest) {
    enum { BIT_0 = 0x200, BIT_1 = 0x4000, BIT_2 = 0x100, INCOMPLETE = 0x400 };
    int gap = power - divisor_power, steps = gap < 64 ? gap : 32 + gap % 32;
    if (gap == -1 && to_nearest && left > divisor)
        return (struct division){divisor - (left - divisor), power, 1, BIT_0};
    if (gap < 0) return (struct division){left, power};
    unsigned quotient = left >= divisor;
    if (quotient) left -= divisor;
    for (int i = 0; i < steps; i++) {
        int carried = left >> 63;
        left <<= 1, quotient <<= 1;
        if (carried || left >= divisor) left -= divisor, quotient++;
    }
    if (steps < gap) return (struct division){left, power - steps, 0, INCOMPLETE};
    unsigned long long rest = divisor - left;
    int up = to_nearest && (left > rest || (left == rest && quotient & 1));
    quotient += up;
    unsigned bits = (quotient & 1 ? BIT_0 : 0) | (quotient & 2 ? BIT_1 : 0);
    bits |= quotient & 4 ? BIT_2 : 0;
    return (struct division){up ? rest : left, divisor_power, up, bits};
}
