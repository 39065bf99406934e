// What a stub hands to a fixup. The other end is tgen/emulator/engines/unicorn/stubs.py.
#pragma once
#include "../number.h"

typedef unsigned short u16;
typedef vector unaligned __attribute__((aligned(1)));

// The guest goes on with whatever the fixup leaves in the registers, the flags and `first`.
struct frame {
    union {
        struct { u32 edi, esi, ebp, unused, ebx, edx, ecx, eax; };
        u32 pushed[8];
    };
    u32 eflags;
    u8 reg, vex_reg, immediate, opcode;  // fields of the instruction
    void *operand;                       // its memory or register operand
    u32 esp, eip;
    u32 ticks;     // how often the clock was read
    vector first;  // a copy of XMM `reg`, for the fixups that ask for it
} __attribute__((packed));

#define FIXUP(name) \
    __declspec(dllexport) __attribute__((regparm(1))) void name(struct frame *frame)
#define REGISTER(number) frame->pushed[7 - (number)]

enum { CF = 0x1, PF = 0x4, AF = 0x10, ZF = 0x40, SF = 0x80, OF = 0x800 };

INLINE void set_flags(struct frame *frame, u32 flags) {
    frame->eflags = (frame->eflags & ~(CF | PF | AF | ZF | SF | OF)) | flags;
}
