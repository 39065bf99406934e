/* The allocator: boundary tags, free lists by size, and a top that grows upwards.
 *
 * A freed block merges with its free neighbours at once, or sinks into the top. Memory above the
 * top is never touched, so a restore has few pages to put back. tgen/emulator/memory/heap_blocks.py reads
 * the headers of live blocks.
 */
#include "runtime.h"

typedef struct Block {
    size_t size;               /* of the whole block; the lowest bit is BELOW_IS_FREE */
    size_t seal;               /* in a live block: the size asked for, scrambled with the address */
    struct Block *next, *back; /* in a free block, whose last word repeats its size */
} Block;

enum {
    ALIGNMENT = 8, /* as on 32-bit Windows */
    HEADER = offsetof(Block, next),
    SMALLEST = sizeof(Block) + ALIGNMENT,
    BELOW_IS_FREE = 1,
    UNSEALED = 0,
    EXACT_BINS = 64, /* one size each; above them, four bins to a power of two */
    BINS = 160,
    QUICK_SEARCH = 8,
};

static char *start, *top, *end;
char *tgen_untouched; /* from here up, the heap still holds its first zeros */
static Block *bins[BINS];
static uint32_t filled[BINS / 32];

static size_t size_of(const Block *block) { return block->size & ~BELOW_IS_FREE; }
static Block *at(const void *base, ptrdiff_t offset) { return (Block *)((char *)base + offset); }
static size_t block_size(size_t asked) {
    return asked < SMALLEST - HEADER ? SMALLEST : (asked + HEADER + ALIGNMENT - 1) & -ALIGNMENT;
}

/* Its own inverse. The top bit keeps the seal of any real size apart from UNSEALED. */
static size_t scramble(const Block *block, size_t word) {
    return word ^ ((uintptr_t)block * 0x9E3779B1u | 0x80000000u);
}

static unsigned bin_of(size_t size) {
    if (size < EXACT_BINS * ALIGNMENT) return size / ALIGNMENT;
    unsigned power = 31 - __builtin_clz(size);
    return EXACT_BINS + 4 * (power - 9) + (size >> (power - 2) & 3);
}

static void enlist(Block *block, size_t size) {
    unsigned bin = bin_of(size);
    *block = (Block){.size = size, .seal = UNSEALED, .next = bins[bin]};
    if (block->next) block->next->back = block;
    else filled[bin / 32] |= 1u << bin % 32;
    bins[bin] = block;
    ((size_t *)at(block, size))[-1] = size;
    at(block, size)->size |= BELOW_IS_FREE;
}

static void delist(Block *block) {
    if (block->next) block->next->back = block->back;
    if (block->back) {
        block->back->next = block->next;
        return;
    }
    unsigned bin = bin_of(size_of(block));
    bins[bin] = block->next;
    if (!block->next) filled[bin / 32] &= ~(1u << bin % 32);
}

static Block *search_own_bin(size_t size, size_t tries) {
    for (Block *block = bins[bin_of(size)]; block && tries--; block = block->next)
        if (size_of(block) >= size) return block;
    return NULL;
}

static Block *search_larger_bins(size_t size) {
    unsigned first = bin_of(size) + 1, word = first / 32;
    uint32_t bits = filled[word] & ~0u << first % 32;
    while (!bits && ++word < BINS / 32) bits = filled[word];
    return bits ? bins[32 * word + __builtin_ctz(bits)] : NULL;
}

/* Give back `size` bytes at `block`, whose lower neighbour is live. */
static void release(Block *block, size_t size) {
    Block *above = at(block, size);
    if ((char *)above == top) {
        top = (char *)block;
        return;
    }
    if (above->seal == UNSEALED) {
        delist(above);
        size += size_of(above);
    }
    enlist(block, size);
}

/* Make `block` live. It has `room` bytes, all off the lists; what it can spare goes back. */
static void *hand_out(Block *block, size_t room, size_t asked, size_t below_is_free) {
    size_t size = block_size(asked);
    if (room - size < SMALLEST) size = room;
    block->size = size | below_is_free;
    block->seal = scramble(block, asked);
    if (size < room) release(at(block, size), room - size);
    else if ((char *)block + room != top) at(block, room)->size &= ~BELOW_IS_FREE;
    return at(block, HEADER);
}

static bool raise_top(size_t size) {
    if (size > (size_t)(end - top)) return false;
    top += size;
    if (top > tgen_untouched) tgen_untouched = top;
    return true;
}

static void check_size(uint64_t asked) {
    if (asked > (size_t)(end - start)) tgen_heap_exhausted(asked, end - start);
}

static bool is_on_heap(const void *pointer) {
    return (const char *)pointer >= start + HEADER && (const char *)pointer < top;
}

static Block *live_block(void *pointer) {
    if (!is_on_heap(pointer) || (uintptr_t)pointer % ALIGNMENT) tgen_invalid_free(pointer);
    Block *block = at(pointer, -HEADER);
    size_t asked = scramble(block, block->seal), size = size_of(block);
    bool is_sealed = asked <= size && size - block_size(asked) < SMALLEST;
    if (!is_sealed || size > (size_t)(top - (char *)block)) tgen_invalid_free(pointer);
    return block;
}

void tgen_start(char *heap, size_t size) {
    start = top = tgen_untouched = heap;
    end = heap + size;
}

/* Some programs build their root object first and keep its address nowhere that we could read. */
void *tgen_first_allocation(void) { return tgen_untouched == start ? NULL : start + HEADER; }

void *malloc(size_t asked) {
    check_size(asked);
    size_t size = block_size(asked);
    Block *block = search_own_bin(size, QUICK_SEARCH);
    if (!block) block = search_larger_bins(size);
    if (!block) {
        block = (Block *)top;
        if (raise_top(size)) return hand_out(block, size, asked, 0);
        block = search_own_bin(size, SIZE_MAX);
    }
    if (!block) tgen_heap_exhausted(asked, end - start);
    delist(block);
    return hand_out(block, size_of(block), asked, 0);
}

void *calloc(size_t count, size_t size) {
    check_size((uint64_t)count * size);
    size_t asked = count * size;
    char *zeros = tgen_untouched, *pointer = malloc(asked);
    if (pointer < zeros) memset(pointer, 0, pointer + asked < zeros ? asked : zeros - pointer);
    return pointer;
}

void free(void *pointer) {
    if (!pointer) return;
    Block *block = live_block(pointer);
    size_t size = size_of(block);
    block->seal = UNSEALED;
    if (block->size & BELOW_IS_FREE) {
        size_t below = ((size_t *)block)[-1];
        block = at(block, -below);
        delist(block);
        size += below;
    }
    release(block, size);
}

size_t _msize(void *pointer) {
    Block *block = live_block(pointer);
    return scramble(block, block->seal);
}

/* Resize in place, or give null. */
void *_expand(void *pointer, size_t asked) {
    Block *block = live_block(pointer);
    if (asked > (size_t)(end - start)) return NULL;
    size_t size = block_size(asked), room = size_of(block);
    Block *above = at(block, room);
    if (size > room) {
        if ((char *)above == top) {
            if (!raise_top(size - room)) return NULL;
            room = size;
        } else {
            if (above->seal != UNSEALED || room + size_of(above) < size) return NULL;
            delist(above);
            room += size_of(above);
        }
    }
    return hand_out(block, room, asked, block->size & BELOW_IS_FREE);
}

void *realloc(void *pointer, size_t asked) {
    if (!pointer) return malloc(asked);
    if (!asked) {
        free(pointer);
        return NULL;
    }
    if (_expand(pointer, asked)) return pointer;
    void *moved = memcpy(malloc(asked), pointer, _msize(pointer));
    free(pointer);
    return moved;
}

/* The block's true address is kept just below the aligned one. */
void *aligned_zeros(uint64_t size, size_t alignment) {
    check_size(size + alignment);
    char *block = calloc(size + alignment, 1);
    void **aligned = (void **)((uintptr_t)(block + alignment) & -alignment);
    aligned[-1] = block;
    return aligned;
}

void *_aligned_malloc(size_t size, size_t alignment) {
    if (!alignment || alignment & (alignment - 1)) tgen_invalid_argument("_aligned_malloc");
    return aligned_zeros(size, alignment < ALIGNMENT ? ALIGNMENT : alignment);
}

void _aligned_free(void *pointer) {
    if (!pointer) return;
    if (!is_on_heap(pointer)) tgen_invalid_free(pointer);
    free(((void **)pointer)[-1]);
}
