# How each assembly file begins.
.intel_syntax noprefix
.text

.macro function name
    .globl _\name
    .p2align 4
_\name:
.endm
