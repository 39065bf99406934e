// What the helper cannot say in C.
    .intel_syntax noprefix
    .globl _start, system_call, return_from_signal

_start:
    and esp, -16
    call prepare

system_call:
    push ebx
    push esi
    push edi
    push ebp
    mov eax, [esp + 20]
    mov ebx, [esp + 24]
    mov ecx, [esp + 28]
    mov edx, [esp + 32]
    mov esi, [esp + 36]
    mov edi, [esp + 40]
    mov ebp, [esp + 44]
    int 0x80
    pop ebp
    pop edi
    pop esi
    pop ebx
    ret

return_from_signal:
    mov eax, 173
    int 0x80

    .section .note.GNU-stack, "", @progbits
