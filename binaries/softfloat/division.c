// A dividend of 128 bits over a divisor of 64, for x86-64's `div` and `idiv`.
#include "number.h"

typedef struct { u64 size; int negative, overflows; } outcome;

static outcome divided(u64 high, u64 low, u64 divisor, int is_signed) {
    int below_zero = is_signed && high >> 63, by_negative = is_signed && divisor >> 63;
    if (below_zero) high = ~high + !low, low = -low;
    if (by_negative) divisor = -divisor;
    if (high >= divisor) return (outcome){.overflows = 1};
    for (int step = 0; step < 64; step++) {  // the quotient's bits enter as the dividend's leave
        int carried = high >> 63;
        high = high << 1 | low >> 63, low <<= 1;
        if (carried || high >= divisor) high -= divisor, low++;
    }
    int negative = below_zero != by_negative;
    return (outcome){low, negative, is_signed && low > LEADING - !negative};
}

int EXPORT(quotient_overflows)(u64 high, u64 low, u64 divisor, int is_signed) {
    return divided(high, low, divisor, is_signed).overflows;
}

u64 EXPORT(long_quotient)(u64 high, u64 low, u64 divisor, int is_signed) {
    outcome found = divided(high, low, divisor, is_signed);
    return found.negative ? -found.size : found.size;
}
