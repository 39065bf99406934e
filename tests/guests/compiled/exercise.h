// Ordinary C with no undefined behaviour, which folds all that it computes into a hash.
#include <stdint.h>

#define APART __attribute__((noinline))
#define EXERCISE(name) \
    static void name##_round(void); \
    __declspec(dllexport) uint64_t name(uint32_t seed, int rounds) { \
        state = seed, hash = 0; \
        while (rounds--) name##_round(); \
        return hash; \
    } \
    static void name##_round(void)

static uint64_t state, hash;

static inline void note(uint64_t value) { hash = (hash ^ value ^ hash >> 29) * 0x100000001b3; }

// Of any size, so that small numbers and equal ones are common.
static APART uint64_t any(void) {
    state = state * 6364136223846793005 + 1442695040888963407;
    uint64_t bits = (state ^ state >> 31) * 0x9e3779b97f4a7c15;
    return (uint64_t)((int64_t)bits >> (state >> 58));
}
