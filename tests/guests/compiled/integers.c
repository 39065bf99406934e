#include <stdarg.h>

#include "exercise.h"

#define EVERY_OPERATOR(type, unsigned_type) do { \
    type a = any(), b = any(); \
    unsigned_type u = a, v = b; \
    int bits = 8 * sizeof a, by = any() % bits; \
    note(u + v), note(u - v), note(1u * u * v), note(a & ~b), note(a >> by), note(u >> by); \
    note((unsigned_type)(1u * u << by | u >> (-by & (bits - 1)))); \
    note((a < b) + 2 * (u < v) + 4 * (a == b)), note(a < b ? a : b), note(u > v ? u : v); \
    if (b && b != -1) note(a / b), note(a % b), note(u / v), note(u % v); \
    note(a / 7), note(a % 10), note(u / 1000), note(a / 16); \
    note(__builtin_add_overflow(a, b, &a)), note(__builtin_sub_overflow(u, v, &u)), note(a ^ u); \
} while (0)

EXERCISE(arithmetic) {
    EVERY_OPERATOR(int8_t, uint8_t);
    EVERY_OPERATOR(int16_t, uint16_t);
    EVERY_OPERATOR(int32_t, uint32_t);
    EVERY_OPERATOR(int64_t, uint64_t);
    uint32_t word = any() | 0x100;
    note(__builtin_clz(word)), note(__builtin_ctz(word)), note(__builtin_popcount(word));
    note(__builtin_parity(word)), note(__builtin_bswap64(any()));
}

struct cell { int height : 11; unsigned kind : 5, wet : 1; short more[9]; };

static APART struct cell raised(struct cell cell, int by) {
    cell.height += by % 50, cell.wet ^= cell.height < 0, cell.more[cell.kind % 9] = by;
    return cell;
}

static APART uint32_t total(int count, ...) {
    va_list rest;
    va_start(rest, count);
    uint32_t sum = 0;
    while (count--) sum = 3 * sum + va_arg(rest, int), sum += va_arg(rest, int64_t) >> 20;
    va_end(rest);
    return sum;
}

static APART uint32_t __attribute__((stdcall)) ackermann(uint32_t m, uint32_t n) {
    return !m ? n + 1 : ackermann(m - 1, n ? ackermann(m, n - 1) : 1);
}

static APART uint32_t __attribute__((fastcall)) mixed(uint32_t a, uint32_t b) { return a * 5 ^ b; }
static APART uint32_t __attribute__((fastcall)) larger(uint32_t a, uint32_t b) { return a > b ? a : b; }

static APART uint32_t interpret(uint64_t program, uint32_t value) {
    static uint32_t (__attribute__((fastcall)) *const functions[])(uint32_t, uint32_t) = {mixed, larger};
    if (program & 1) goto middle;  // which makes the loop irreducible
    for (; program; program >>= 3) {
        switch (program & 7) {
        case 0: value += 17; break;
        case 1: value *= 33;  // and on
        case 2: value ^= value >> 7; break;
        case 3: value = functions[value & 1](value, program); break;
        case 4: continue;
        case 5: value -= ackermann(value & 1, value >> 30); break;
        case 6: if (value % 61 == 0) return value; break;
        default: value = ~value;
        }
    middle:
        value++;
    }
    return value;
}

EXERCISE(control) {
    struct cell cell = {any() % 900, any() % 32, 0, {1, 2, 3}};
    cell = raised(raised(cell, any()), any());
    note(cell.height), note(cell.wet), note(cell.more[cell.kind % 9]);
    note(total(2, (int)any(), any(), (int)any(), any()));
    note(interpret(any(), any())), note(ackermann(2, any() % 4));
}

// Loops that a compiler turns into packed instructions.
EXERCISE(arrays) {
    enum { COUNT = 67 };
    static uint8_t bytes[COUNT + 1];
    static int16_t shorts[COUNT];
    static uint32_t words[COUNT], products;
    for (int i = 0; i < COUNT; i++) words[i] = any();
    for (int i = 0; i < COUNT; i++) bytes[i] = words[i] >> 3, shorts[i] = words[COUNT - 1 - i];
    for (int i = 0; i < COUNT; i++) bytes[i] = (bytes[i] + bytes[i + 1] + 1) / 2;
    for (int i = 0; i < COUNT; i++) shorts[i] = shorts[i] < -99 ? -99 : shorts[i] * bytes[i] >> 9;
    for (int i = 0; i < COUNT; i++) words[i] = words[i] / 5 + (shorts[i] < 0 ? -shorts[i] : 1);
    products = 0;
    for (int i = 0; i < COUNT; i++) products += shorts[i] * shorts[i] + words[i] * words[i];
    for (int i = 1, j; i < COUNT; i++) {
        uint32_t word = words[i];
        for (j = i; j && words[j - 1] > word; j--) words[j] = words[j - 1];
        words[j] = word;
    }
    note(products), note(words[COUNT / 2]), note(bytes[any() % COUNT]);
}
