// SSE's dot products and string comparisons, and the modes of MXCSR that Unicorn lacks.
#include "../softfloat/string_compare.h"
#include "frame.h"

enum { DENORMALS_ARE_ZERO = 0x40, FLUSH_TO_ZERO = 0x8000, MXCSR_IN_SAVED_STATE = 6 };

// One SSE instruction on two values, which leaves the guest's registers as they were.
#define APPLY(instruction, to, from) ({ \
    vector kept[2]; \
    __asm__ volatile( \
        "movups %%xmm0, %1; movups %%xmm1, %2; movups %0, %%xmm0; movups %3, %%xmm1;" \
        instruction " %%xmm1, %%xmm0; movups %%xmm0, %0; movups %1, %%xmm0; movups %2, %%xmm1" \
        : "+m"(to), "=m"(kept[0]), "=m"(kept[1]) : "m"(from)); \
})

static void keep_lanes(vector *value, u32 chosen, int dwords_each) {
    for (int i = 0; i < 4; i++)
        if (!(chosen >> i / dwords_each & 1)) value->dwords[i] = 0;
}

static void add_neighbours(vector *value, int distance, int doubles) {
    vector swapped;
    for (int i = 0; i < 4; i++) swapped.dwords[i] = value->dwords[i ^ distance];
    if (doubles) APPLY("addpd", *value, swapped);
    else APPLY("addps", *value, swapped);
}

// The CPU adds the products in pairs, and Unicorn one after another.
ROUTINE(dpps) {
    APPLY("mulps", frame->first, *(vector *)frame->operand);
    keep_lanes(&frame->first, frame->immediate >> 4, 1);
    add_neighbours(&frame->first, 1, 0);
    add_neighbours(&frame->first, 2, 0);
    keep_lanes(&frame->first, frame->immediate, 1);
}

ROUTINE(dppd) {
    APPLY("mulpd", frame->first, *(vector *)frame->operand);
    keep_lanes(&frame->first, frame->immediate >> 4, 2);
    add_neighbours(&frame->first, 2, 1);
    keep_lanes(&frame->first, frame->immediate, 2);
}

// From memory, these two leave the x87 stack alone.
ROUTINE(cvtpi2ps) {
    vector integers = {.qwords = {*(u64 *)frame->operand}};
    APPLY("cvtdq2ps", integers, integers);
    frame->first.qwords[0] = integers.qwords[0];
}

ROUTINE(cvtpi2pd) {
    vector integers = {.qwords = {*(u64 *)frame->operand}};
    APPLY("cvtdq2pd", frame->first, integers);
}

static void refuse_flushing(u32 mxcsr) {
    if (mxcsr & (DENORMALS_ARE_ZERO | FLUSH_TO_ZERO)) __builtin_trap();
}

ROUTINE(ldmxcsr) { refuse_flushing(*(u32 *)frame->operand); }
ROUTINE(fxrstor) { refuse_flushing(((u32 *)frame->operand)[MXCSR_IN_SAVED_STATE]); }

// All four: the stub puts a mask in XMM0.
ROUTINE(compare_strings) {
    enum { GIVES_INDEX = 1, ENDS_AT_ZERO = 2 };  // bits of the opcode
    enum { LAST_OR_WIDE = 0x40 };                // and of the immediate
    int mode = frame->immediate, most = items_in(mode);
    u32 outcome = compare(&frame->first, frame->operand, frame->eax, frame->edx, mode,
                          !(frame->opcode & ENDS_AT_ZERO));
    u32 found = outcome & 0xffff;
    set_flags(frame, outcome >> 16);
    if (frame->opcode & GIVES_INDEX) {
        int last = mode & LAST_OR_WIDE;
        frame->ecx = !found ? most : last ? 31 - __builtin_clz(found) : __builtin_ctz(found);
    } else if (mode & LAST_OR_WIDE) {
        for (int i = 0; i < 16; i++) frame->first.bytes[i] = -(found >> (i >> (mode & WORDS)) & 1);
    } else {
        frame->first = (vector){.dwords = {found}};
    }
}
