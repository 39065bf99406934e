// SSE4.2's string comparisons and checksum.
#include "number.h"
#include "string_compare.h"

u32 EXPORT(compare_strings)(vector a, vector b, int eax, int edx, int mode, int has_lengths) {
    return compare(&a, &b, eax, edx, mode, has_lengths);
}

u32 EXPORT(crc32)(u32 crc, u32 data, int bits) {
    const u32 castagnoli = 0x82f63b78;
    for (; bits--; data >>= 1) crc = crc >> 1 ^ ((crc ^ data) & 1 ? castagnoli : 0);
    return crc;
}
