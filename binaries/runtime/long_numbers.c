/* What Visual C++ calls for 64-bit arithmetic. registers.s has those that take registers. */
#include "runtime.h"

/* MinGW's names for the same, from the toolchain's library. */
int64_t __divdi3(int64_t, int64_t), __moddi3(int64_t, int64_t);
uint64_t __udivdi3(uint64_t, uint64_t), __umoddi3(uint64_t, uint64_t);
int64_t __divmoddi4(int64_t, int64_t, int64_t *);
uint64_t __udivmoddi4(uint64_t, uint64_t, uint64_t *);

/* The library takes a divisor of 0 for impossible. On Windows, the CPU faults. */
static uint64_t checked(uint64_t divisor) {
    if (!divisor) __asm__ volatile("xorl %%eax, %%eax; divl %%eax" : : : "eax", "edx");
    return divisor;
}

int64_t quotient(int64_t a, int64_t b) { return __divdi3(a, checked(b)); }
int64_t rest(int64_t a, int64_t b) { return __moddi3(a, checked(b)); }
uint64_t quotient_unsigned(uint64_t a, uint64_t b) { return __udivdi3(a, checked(b)); }
uint64_t rest_unsigned(uint64_t a, uint64_t b) { return __umoddi3(a, checked(b)); }

int64_t quotient_and_rest(int64_t a, int64_t b, int64_t *left) {
    return __divmoddi4(a, checked(b), left);
}

uint64_t quotient_and_rest_unsigned(uint64_t a, uint64_t b, uint64_t *left) {
    return __udivmoddi4(a, checked(b), left);
}

int64_t WINAPI vc_quotient(int64_t a, int64_t b) { return quotient(a, b); }
int64_t WINAPI vc_rest(int64_t a, int64_t b) { return rest(a, b); }
uint64_t WINAPI vc_quotient_unsigned(uint64_t a, uint64_t b) { return quotient_unsigned(a, b); }
uint64_t WINAPI vc_rest_unsigned(uint64_t a, uint64_t b) { return rest_unsigned(a, b); }
uint64_t WINAPI vc_product(uint64_t a, uint64_t b) { return a * b; }
