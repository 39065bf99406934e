/* Packs the rows of a strided array side by side, so that the host reads them all at once. */

#define EXPORT __declspec(dllexport)

typedef unsigned char u8;
typedef u8 Sixteen __attribute__((vector_size(16), aligned(1)));

/* SCRATCH_BYTES in tgen/generator/layouts/arrays.py */
static u8 scratch[1 << 20];

/* Copies `runs` runs of `length` bytes, from the run numbered `first`. Run (i, j, k) starts at
 * base + i * stride_i + j * stride_j + k * stride_k, and i counts fastest. */
EXPORT u8 *gather(const u8 *base, unsigned length, unsigned first, unsigned runs,
                  unsigned count_i, unsigned count_j,
                  unsigned stride_i, unsigned stride_j, unsigned stride_k) {
    u8 *to = scratch;
    for (unsigned run = first; run < first + runs; run++, to += length) {
        unsigned row = run / count_i, done = 0;
        const u8 *from = base + run % count_i * stride_i + row % count_j * stride_j +
                         row / count_j * stride_k;
        for (; done + 16 <= length; done += 16) *(Sixteen *)(to + done) = *(Sixteen *)(from + done);
#pragma clang loop vectorize(disable)
        for (; done < length; done++) to[done] = from[done];
    }
    return scratch;
}
