# The callbacks' entries, which serve every calling convention: see struct Signature in box.c.
    .intel_syntax noprefix
    .text

.macro entry name
    .globl _\name
_\name:
    push edx
    push ecx
    mov eax, esp
    push eax
    call _handle_\name
    add esp, 12
    pop ecx
    add esp, edx
    push ecx
    ret
.endm

    entry set_block
    entry get_block
