// The clock, random numbers, and the bit fields of BMI, which Unicorn stops at the last bit.
#include "../clock.c"
#include "frame.h"

FIXUP(rdtsc) {
    u64 time = soft_time_stamp(++frame->ticks);
    REGISTER(AX) = (u32)time, REGISTER(DX) = time >> 32;
}

FIXUP(rdtscp) { rdtsc(frame), REGISTER(CX) = 0; }

FIXUP(rdrand) { *(word *)frame->operand = soft_random(++frame->ticks), set_flags(frame, CF); }
FIXUP(rdrand16) { *(u16 *)frame->operand = soft_random(++frame->ticks), set_flags(frame, CF); }

INLINE int width(struct frame *frame) { return frame->is_wide ? 64 : 32; }

INLINE word source(struct frame *frame) {
    return frame->is_wide ? *(word *)frame->operand : *(u32 *)frame->operand;
}

static word low_bits(word value, u8 count) {
    return count < 8 * sizeof(word) ? value & (((word)1 << count) - 1) : value;
}

static void give(struct frame *frame, word field, u32 carry) {
    u32 parity = __builtin_parity(field & 0xff) ? 0 : PF;
    REGISTER(frame->reg) = field;
    set_flags(frame, (field ? 0 : ZF) | (field >> (width(frame) - 1) ? SF : 0) | parity | carry);
}

FIXUP(bextr) {
    u8 start = REGISTER(frame->vex_reg), count = REGISTER(frame->vex_reg) >> 8;
    word value = source(frame);
    give(frame, start < width(frame) ? low_bits(value >> start, count) : 0, 0);
}

FIXUP(bzhi) {
    u8 count = REGISTER(frame->vex_reg);
    give(frame, low_bits(source(frame), count), count >= width(frame) ? CF : 0);
}
