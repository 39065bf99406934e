// SSE's dot products and string comparisons, and the modes of MXCSR that Unicorn lacks.
#include "../sse.c"
#include "../sse42.c"
#include "frame.h"

enum { MXCSR_IN_SAVED_STATE = 6 };

INLINE u32 mxcsr(void) {
    u32 value;
    __asm__ volatile("stmxcsr %0" : "=m"(value));
    return value;
}

static singles only_lanes(singles value, u32 chosen, int dwords_each) {
    for (int i = 0; i < 4; i++)
        if (!(chosen >> i / dwords_each & 1)) value[i] = 0;
    return value;
}

// The CPU adds the products in pairs, and Unicorn one after another.
FIXUP(dpps) {
    singles x = (singles)frame->first, other = (singles)*(unaligned *)frame->operand;
    x = only_lanes(soft_singles(MULTIPLY, x, other, mxcsr(), 4), frame->immediate >> 4, 1);
    x = soft_singles(ADD, x, (singles){x[1], x[0], x[3], x[2]}, mxcsr(), 4);
    x = soft_singles(ADD, x, (singles){x[2], x[3], x[0], x[1]}, mxcsr(), 4);
    frame->first = (vector)only_lanes(x, frame->immediate, 1);
}

FIXUP(dppd) {
    vector x = soft_doubles(MULTIPLY, frame->first, *(unaligned *)frame->operand, mxcsr(), 2);
    x = (vector)only_lanes((singles)x, frame->immediate >> 4, 2);
    x = soft_doubles(ADD, x, (vector){x[1]}, mxcsr(), 1);
    frame->first = (vector)only_lanes((singles)(vector){x[0], x[0]}, frame->immediate, 2);
}

// From memory, these two leave the x87 stack alone.
FIXUP(cvtpi2ps) {
    singles integers = (singles)(vector){*(u64 *)frame->operand};
    frame->first[0] = ((vector)soft_integers_to_singles(integers, mxcsr()))[0];
}

FIXUP(cvtpi2pd) {
    int *from = frame->operand;
    u64 low = to_bits(from_integer(from[0]), DOUBLE), high = to_bits(from_integer(from[1]), DOUBLE);
    frame->first = (vector){low, high};
}

static void refuse_flushing(u32 mode) {
    if (mode & (DENORMALS_ARE_ZERO | FLUSH_TO_ZERO)) __builtin_trap();
}

FIXUP(ldmxcsr) { refuse_flushing(*(u32 *)frame->operand); }
FIXUP(fxrstor) { refuse_flushing(((u32 *)frame->operand)[MXCSR_IN_SAVED_STATE]); }

// Any length beyond 16 counts as 16.
INLINE int length_in(struct frame *frame, int number) {
    word length = REGISTER(number);
    return frame->is_wide && length + 16 > 32 ? 16 : length;
}

// All four: the stub puts a mask in XMM0.
FIXUP(compare_strings) {
    enum { GIVES_INDEX = 1, ENDS_AT_ZERO = 2 };  // bits of the opcode
    enum { LAST_OR_WIDE = 0x40 };                // and of the immediate
    int mode = frame->immediate, most = items_in(mode);
    u32 outcome = soft_compare_strings(frame->first, *(unaligned *)frame->operand,
                                       length_in(frame, AX), length_in(frame, DX), mode,
                                       !(frame->opcode & ENDS_AT_ZERO));
    u32 found = outcome & 0xffff;
    set_flags(frame, outcome >> 16);
    if (frame->opcode & GIVES_INDEX) {
        int last = mode & LAST_OR_WIDE;
        REGISTER(CX) = !found ? most : last ? 31 - __builtin_clz(found) : __builtin_ctz(found);
    } else if (mode & LAST_OR_WIDE) {
        for (int i = 0; i < 16; i++)
            ((u8 *)&frame->first)[i] = -(found >> (i >> (mode & WORDS)) & 1);
    } else {
        frame->first = (vector){found};
    }
}
