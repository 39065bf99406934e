// What a stub hands to a routine. The other end is tgen/emulator/engines/unicorn/stubs.py.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

typedef union { u8 bytes[16]; u16 words[8]; u32 dwords[4]; u64 qwords[2]; } vector;

// The guest goes on with whatever the routine leaves in the registers, the flags and `first`.
struct frame {
    union {
        struct { u32 edi, esi, ebp, unused, ebx, edx, ecx, eax; };
        u32 pushed[8];
    };
    u32 eflags;
    u8 reg, vex_reg, immediate, opcode;  // fields of the instruction
    void *operand;                       // its memory or register operand
    u32 esp, eip;
    vector first;  // a copy of XMM `reg`, for the routines that ask for it
};

#define ROUTINE(name) \
    __declspec(dllexport) __attribute__((regparm(1))) void name(struct frame *frame)
#define REGISTER(number) frame->pushed[7 - (number)]

enum { CF = 0x1, PF = 0x4, AF = 0x10, ZF = 0x40, SF = 0x80, OF = 0x800 };

static inline void set_flags(struct frame *frame, u32 flags) {
    frame->eflags = (frame->eflags & ~(CF | PF | AF | ZF | SF | OF)) | flags;
}
