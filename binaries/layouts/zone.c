/* Packs a zone's columns where their memory is. tgen/cubeworld/columns.py calls it. */

#define EXPORT __declspec(dllexport)

typedef unsigned u32;

enum { COLUMNS = 256 * 256, HEADER = 8, SPARE = HEADER + 24 + 16 };

struct Column {
    u32 unused[4], bottom, unused_too;
    const u32 *blocks;
    u32 count;
};

/* As `asked_sizes` in tgen/emulator/memory/heap_blocks.py. */
static int fits_own_block(const struct Column *column, u32 heap_start, u32 heap_end) {
    u32 at = (u32)column->blocks;
    if (at < heap_start + HEADER || at >= heap_end || column->count > (heap_end - at) / 4) return 0;
    u32 whole = column->blocks[-2];
    u32 asked = column->blocks[-1] ^ ((at - HEADER) * 0x9E3779B1 | 1u << 31);
    return whole - asked - HEADER < SPARE && (whole | asked) < 1u << 31 &&
           4 * column->count <= asked;
}

/* All their blocks; or -1 if that is more than `most`, or a column starts no heap block. */
EXPORT int count_blocks(const struct Column *columns, u32 heap_start, u32 heap_end, u32 most) {
    u32 total = 0;
    for (const struct Column *each = columns; each < columns + COLUMNS; each++) {
        if (each->count && !fits_own_block(each, heap_start, heap_end)) return -1;
        if ((total += each->count) > most) return -1;
    }
    return total;
}

/* Writes every bottom, then every count, then the blocks. */
EXPORT void pack_columns(const struct Column *columns, u32 *packed) {
    u32 *to = packed + 2 * COLUMNS;
    for (u32 i = 0; i < COLUMNS; i++) {
        const u32 *from = columns[i].blocks;
        u32 count = packed[COLUMNS + i] = columns[i].count;
        packed[i] = columns[i].bottom;
#pragma clang loop vectorize(disable) unroll(disable)
        while (count--) *to++ = *from++;
    }
}
