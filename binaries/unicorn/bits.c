// The bit fields of BMI, which the emulated cpuid offers. Unicorn stops them at bit 31.
#include "frame.h"

static u32 low_bits(u32 value, u8 count) { return count < 32 ? value & ((1u << count) - 1) : value; }

ROUTINE(bextr) {
    u8 start = REGISTER(frame->vex_reg), count = REGISTER(frame->vex_reg) >> 8;
    u32 value = *(u32 *)frame->operand, field = start < 32 ? low_bits(value >> start, count) : 0;
    REGISTER(frame->reg) = field;
    set_flags(frame, field ? 0 : ZF);
}

ROUTINE(bzhi) {
    u8 count = REGISTER(frame->vex_reg);
    u32 field = REGISTER(frame->reg) = low_bits(*(u32 *)frame->operand, count);
    set_flags(frame, (field ? 0 : ZF) | (field >> 31 ? SF : 0) | (count > 31 ? CF : 0));
}
