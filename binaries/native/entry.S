// What the helper cannot say in C.
    .intel_syntax noprefix
    .globl _start, system_call, return_from_signal

// The stack that Linux gave may lie where the guest's memory goes.
_start:
    lea rsp, [rip + first_stack_end]
    call prepare

system_call:
    mov rax, rdi
    mov rdi, rsi
    mov rsi, rdx
    mov rdx, rcx
    mov r10, r8
    mov r8, r9
    mov r9, [rsp + 8]
    syscall
    ret

return_from_signal:
    mov eax, 15
    syscall

    .bss
    .balign 16
    .skip 4096
first_stack_end:

    .section .note.GNU-stack, "", @progbits
