/* mem*, in unrolled 16-byte steps: as quick as `rep movs` on the CPU for the sizes that matter, and
 * far quicker under Unicorn, which runs a `rep` one element at a time. */
#include "runtime.h"

typedef uint32_t __attribute__((vector_size(16), aligned(1), may_alias)) Wide;
#define WIDE(address) (*(Wide *)(address))

/* Each of these reads all that it moves before it writes, so the ranges may overlap. */
static inline void move_up_to_16(char *to, const char *from, size_t size) {
    if (size >= 4) {
        size_t last = size - 4;
        Word a = WORD(from), d = WORD(from + last);
        if (size > 8) {
            Word b = WORD(from + 4), c = WORD(from + last - 4);
            WORD(to + 4) = b, WORD(to + last - 4) = c;
        }
        WORD(to) = a, WORD(to + last) = d;
    } else if (size) {
        char a = from[0], b = from[size / 2], c = from[size - 1];
        to[0] = a, to[size / 2] = b, to[size - 1] = c;
    }
}

static inline void move_64(char *to, const char *from) {
    Wide a = WIDE(from), b = WIDE(from + 16), c = WIDE(from + 32), d = WIDE(from + 48);
    WIDE(to) = a, WIDE(to + 16) = b, WIDE(to + 32) = c, WIDE(to + 48) = d;
}

void *memmove(void *destination, const void *source, size_t size) {
    char *to = destination;
    const char *from = source;
    if (size <= 16) {
        move_up_to_16(to, from, size);
    } else if ((uintptr_t)to - (uintptr_t)from >= size) {
        char *last = to + size - 16;
        Wide tail = WIDE(from + size - 16);
        for (; size > 64; size -= 64, to += 64, from += 64) move_64(to, from);
        for (; size > 16; size -= 16, to += 16, from += 16) WIDE(to) = WIDE(from);
        WIDE(last) = tail;
    } else {
        Wide head = WIDE(from);
        for (; size > 64; size -= 64) move_64(to + size - 64, from + size - 64);
        for (; size > 16; size -= 16) WIDE(to + size - 16) = WIDE(from + size - 16);
        WIDE(to) = head;
    }
    return destination;
}

/* Visual C++'s memcpy copes with overlap, and programs rely on that by accident. */
void *memcpy(void *to, const void *from, size_t size) { return memmove(to, from, size); }

void *memset(void *destination, int value, size_t size) {
    char *to = destination;
    Word word = (uint8_t)value * 0x01010101u;
    if (size >= 16) {
        Wide wide = {word, word, word, word};
        for (; size >= 80; size -= 64, to += 64)
            WIDE(to) = WIDE(to + 16) = WIDE(to + 32) = WIDE(to + 48) = wide;
        WIDE(to + size - 16) = wide;
        for (; size > 16; size -= 16, to += 16) WIDE(to) = wide;
    } else if (size >= 4) {
        WORD(to) = WORD(to + size - 4) = word;
        if (size > 8) WORD(to + 4) = WORD(to + size - 8) = word;
    } else if (size) {
        to[0] = to[size / 2] = to[size - 1] = value;
    }
    return destination;
}

int memcmp(const void *left, const void *right, size_t size) {
    const uint8_t *a = left, *b = right;
    for (; size >= 4 && WORD(a) == WORD(b); size -= 4) a += 4, b += 4;
    for (; size; size--, a++, b++)
        if (*a != *b) return *a < *b ? -1 : 1;
    return 0;
}

void *memchr(const void *memory, int value, size_t size) {
    for (const uint8_t *byte = memory; size; size--, byte++)
        if (*byte == (uint8_t)value) return (void *)byte;
    return NULL;
}

int memmove_s(void *to, size_t room, const void *from, size_t size) {
    if (size && (!to || !from || size > room)) tgen_invalid_argument("memcpy_s or memmove_s");
    memmove(to, from, size);
    return 0;
}
