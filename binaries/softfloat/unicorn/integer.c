// The clock, random numbers, and the bit fields of BMI, which Unicorn stops at bit 31.
#include "../clock.c"
#include "frame.h"

FIXUP(rdtsc) {
    u64 time = soft_time_stamp(++frame->ticks);
    frame->eax = time, frame->edx = time >> 32;
}

FIXUP(rdtscp) { rdtsc(frame), frame->ecx = 0; }

FIXUP(rdrand) { *(u32 *)frame->operand = soft_random(++frame->ticks), set_flags(frame, CF); }
FIXUP(rdrand16) { *(u16 *)frame->operand = soft_random(++frame->ticks), set_flags(frame, CF); }

static u32 low_bits(u32 value, u8 count) { return count < 32 ? value & ((1u << count) - 1) : value; }

static void give(struct frame *frame, u32 field, u32 carry) {
    u32 parity = __builtin_parity(field & 0xff) ? 0 : PF;
    REGISTER(frame->reg) = field;
    set_flags(frame, (field ? 0 : ZF) | (field >> 31 ? SF : 0) | parity | carry);
}

FIXUP(bextr) {
    u8 start = REGISTER(frame->vex_reg), count = REGISTER(frame->vex_reg) >> 8;
    u32 value = *(u32 *)frame->operand;
    give(frame, start < 32 ? low_bits(value >> start, count) : 0, 0);
}

FIXUP(bzhi) {
    u8 count = REGISTER(frame->vex_reg);
    give(frame, low_bits(*(u32 *)frame->operand, count), count > 31 ? CF : 0);
}
