# As entries.s, for both 64-bit conventions. The handlers keep every register that either needs.
    .intel_syntax noprefix
    .text

.macro entry name
    .globl \name
\name:
    push r9
    push r8
    push rcx
    push rdx
    push rsi
    push rdi
    mov rcx, rsp
    sub rsp, 40
    call handle_\name
    add rsp, 88
    mov eax, eax
    ret
.endm

    entry set_block
    entry get_block
