// Division by a 64-bit mantissa, and the heart of fprem and fprem1.
#pragma once

typedef unsigned long long u64;

// The next 32 bits of a quotient. `left` is below the divisor, before and after.
static inline __attribute__((always_inline)) u64 quotient_digit(u64 *left, u64 next, u64 divisor) {
    unsigned high = divisor >> 32;
#ifdef __i386__  // whose quotients have 32 bits, where this one may have 33
    unsigned over = *left >> 32 >= high, low, unused;
    __asm__("divl %3" : "=a"(low), "=d"(unused) : "A"(*left - ((u64)over * high << 32)), "r"(high));
    u64 digit = (u64)over << 32 | low;
#else
    u64 digit = *left / high;
#endif
    u64 has = (*left - (u64)digit * high) << 32 | next, owes = digit * (divisor & 0xffffffff);
    if (owes > has) digit -= owes - has > divisor ? 2 : 1;
    *left = (*left << 32 | next) - digit * divisor;
    return digit;
}

struct division {
    u64 left;  // times 2^(power - 63)
    int power, changes_sign;
    unsigned conditions;  // C0 to C3, in their places in the status word
};

// Both mantissas have their leading bit set. Like a CPU, it crosses a wide gap in parts.
static inline struct division divide(u64 left, int power, u64 divisor, int divisor_power,
                                     int to_nearest) {
    enum { BIT_0 = 0x200, BIT_1 = 0x4000, BIT_2 = 0x100, INCOMPLETE = 0x400 };
    int gap = power - divisor_power, steps = gap < 64 ? gap : 32 + gap % 32;
    if (gap == -1 && to_nearest && left > divisor)
        return (struct division){divisor - (left - divisor), power, 1, BIT_0};
    if (gap < 0) return (struct division){left, power};
    unsigned quotient = left >= divisor;
    if (quotient) left -= divisor;
    for (int to_go = steps, bits; to_go; to_go -= bits) {
        bits = to_go < 31 ? to_go : 31;
        unsigned next = (unsigned)left << bits;
        left >>= 32 - bits;
        quotient = (quotient << bits) + quotient_digit(&left, next, divisor);
    }
    if (steps < gap) return (struct division){left, power - steps, 0, INCOMPLETE};
    u64 rest = divisor - left;
    int up = to_nearest && (left > rest || (left == rest && quotient & 1));
    quotient += up;
    unsigned bits = (quotient & 1 ? BIT_0 : 0) | (quotient & 2 ? BIT_1 : 0);
    bits |= quotient & 4 ? BIT_2 : 0;
    return (struct division){up ? rest : left, divisor_power, up, bits};
}
