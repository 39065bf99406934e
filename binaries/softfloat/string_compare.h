// The heart of pcmpestri, pcmpestrm, pcmpistri and pcmpistrm. Unicorn's routines use it too.
#pragma once

enum { WORDS = 1, SIGNED = 2, NEGATE = 0x10, ONLY_VALID = 0x20 };  // the immediate's bits
enum { ANY, RANGES, EACH, ORDERED };

struct string { int length, items[16]; };

static inline int items_in(int mode) { return mode & WORDS ? 8 : 16; }

static void read_string(struct string *to, const void *from, int mode, int has_length, int length) {
    const unsigned char *bytes = from;
    int most = items_in(mode), sign = !(mode & SIGNED) ? 0 : mode & WORDS ? 0x8000 : 0x80;
    for (int i = 0; i < most; i++) {
        int item = mode & WORDS ? bytes[2 * i] | bytes[2 * i + 1] << 8 : bytes[i];
        to->items[i] = (item ^ sign) - sign;
    }
    if (!has_length)
        for (length = 0; length < most && to->items[length];) length++;
    to->length = length <= -most || length >= most ? most : length < 0 ? -length : length;
}

static int matches(const struct string *a, const struct string *b, int at, int mode) {
    int how = mode >> 2 & 3;
    if (how == EACH) {
        if (at >= a->length || at >= b->length) return at >= a->length && at >= b->length;
        return a->items[at] == b->items[at];
    }
    if (how == ORDERED) {
        for (int i = 0; i < a->length && at + i < items_in(mode); i++)
            if (at + i >= b->length || a->items[i] != b->items[at + i]) return 0;
        return 1;
    }
    int item = b->items[at], step = how == RANGES ? 2 : 1;
    for (int i = 0; at < b->length && i + step <= a->length; i += step)
        if (a->items[i] <= item && item <= a->items[i + step - 1]) return 1;
    return 0;
}

// A bit for each item of the second string, and EFLAGS from bit 16 on.
static unsigned compare(const void *first, const void *second, int eax, int edx, int mode,
                        int has_lengths) {
    enum { CARRY = 0x1, IS_ZERO = 0x40, SIGN = 0x80, OVERFLOW = 0x800 };
    struct string a, b;
    read_string(&a, first, mode, has_lengths, eax);
    read_string(&b, second, mode, has_lengths, edx);
    int most = items_in(mode);
    unsigned found = 0;
    for (int at = 0; at < most; at++) found |= matches(&a, &b, at, mode) << at;
    if (mode & NEGATE) found ^= (1 << (mode & ONLY_VALID ? b.length : most)) - 1;
    unsigned flags = (found ? CARRY : 0) | (found & 1 ? OVERFLOW : 0);
    return found | (flags | (b.length < most ? IS_ZERO : 0) | (a.length < most ? SIGN : 0)) << 16;
}
