// What a stub hands to a fixup. The other end is tgen/emulator/engines/unicorn/stubs.py.
#pragma once
#include "../number.h"

typedef unsigned short u16;
typedef vector unaligned __attribute__((aligned(1)));

typedef __UINTPTR_TYPE__ word;

enum { GENERAL = 2 * sizeof(word) };  // how many registers there are

// The guest goes on with whatever the fixup leaves in the registers, the flags and `first`.
struct frame {
    word pushed[GENERAL];  // the last register first
    word eflags;
    u8 reg, vex_reg, immediate, opcode;  // fields of the instruction
    u32 is_wide;                         // and its REX.W or VEX.W
    void *operand;                       // its memory or register operand
    word sp, ip;
    u32 ticks;     // how often the clock was read
    vector first;  // a copy of XMM `reg`, for the fixups that ask for it
} __attribute__((packed));

#ifdef __i386__
#define FRAME_IN_REGISTER __attribute__((regparm(1)))
#else
#define FRAME_IN_REGISTER
#endif
#define FIXUP(name) __declspec(dllexport) FRAME_IN_REGISTER void name(struct frame *frame)
#define REGISTER(number) frame->pushed[GENERAL - 1 - (number)]

enum { AX, CX, DX };
enum { CF = 0x1, PF = 0x4, AF = 0x10, ZF = 0x40, SF = 0x80, OF = 0x800 };

INLINE void set_flags(struct frame *frame, u32 flags) {
    frame->eflags = (frame->eflags & ~(CF | PF | AF | ZF | SF | OF)) | flags;
}
