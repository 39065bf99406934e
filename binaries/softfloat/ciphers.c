// AES rounds and carry-less products, which hashes use where cpuid offers them.
#include "number.h"

typedef u8 bytes __attribute__((vector_size(16)));
typedef u32 words __attribute__((vector_size(16)));

enum operation { ENCRYPT, ENCRYPT_LAST, DECRYPT, DECRYPT_LAST, UNMIX, KEY_ASSIST };

static u8 substitutes[2][256];  // forwards and backwards

// In AES's field of 256 elements.
INLINE u8 doubled(u8 x) { return x << 1 ^ (x >> 7) * 0x1b; }
INLINE bytes each_doubled(bytes x) { return x << 1 ^ (x >> 7) * 0x1b; }

// A byte's inverse in that field, scrambled. The powers of 3 run through every element but zero.
RARE void fill_substitutes(void) {
    u8 powers[255] = {1};
    for (int i = 1; i < 255; i++) powers[i] = powers[i - 1] ^ doubled(powers[i - 1]);
    for (int i = 0; i < 255; i++) {
        u32 inverse = powers[(255 - i) % 255];
        u32 spread = inverse ^ inverse << 1 ^ inverse << 2 ^ inverse << 3 ^ inverse << 4;
        substitutes[0][powers[i]] = spread ^ spread >> 8 ^ 0x63;
    }
    substitutes[0][0] = 0x63;
    for (int i = 0; i < 256; i++) substitutes[1][substitutes[0][i]] = i;
}

// Each byte of a column goes one place up, `places` times.
INLINE bytes turned(bytes x, int places) {
    return (bytes)((words)x >> 8 * places | (words)x << (32 - 8 * places));
}

static bytes mixed(bytes x) {
    return each_doubled(x ^ turned(x, 1)) ^ turned(x, 1) ^ turned(x, 2) ^ turned(x, 3);
}

static bytes unmixed(bytes x) { return mixed(x ^ each_doubled(each_doubled(x ^ turned(x, 2)))); }

// Row r moves r * `shift` columns to the left.
static bytes substituted(bytes x, int backwards, int shift) {
    bytes to = {0};
    if (!substitutes[0][0]) fill_substitutes();
    for (int i = 0; i < 16; i++) to[i] = substitutes[backwards][x[(i + 4 * shift * (i & 3)) & 15]];
    return to;
}

bytes EXPORT(aes)(enum operation operation, bytes state, bytes key, u32 immediate) {
    if (operation == UNMIX) return unmixed(key);
    if (operation == KEY_ASSIST) {
        words plain = (words)substituted(key, 0, 0), next = (words)turned((bytes)plain, 1);
        return (bytes)(words){plain[1], next[1] ^ immediate, plain[3], next[3] ^ immediate};
    }
    state = operation < DECRYPT ? substituted(state, 0, 1) : substituted(state, 1, 3);
    if (operation == ENCRYPT) state = mixed(state);
    if (operation == DECRYPT) state = unmixed(state);
    return state ^ key;
}

vector EXPORT(carryless)(u64 a, u64 b) {
    vector product = {0};
    for (; b; b &= b - 1) {
        int bit = __builtin_ctzll(b);
        product ^= (vector){a << bit, a >> 1 >> (63 - bit)};
    }
    return product;
}
