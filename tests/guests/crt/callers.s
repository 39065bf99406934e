.intel_syntax noprefix
.text

.globl _call_x87
_call_x87:  # (function, arguments, a, b)
    fld qword ptr [esp + 12]
    cmp dword ptr [esp + 8], 1
    je 1f
    fld qword ptr [esp + 20]
1:  call [esp + 4]
    ret

# (out) A function as Visual C++ 6 starts it. Gives the three words below its frame pointer, then
# the distances from there to its exception record and its stack pointer.
.globl _use_prolog
_use_prolog:
    mov eax, 0x12345678
    call __EH_prolog
    mov ecx, [ebp + 8]
    .irp word, 0, 1, 2
        mov eax, [ebp - 12 + 4 * \word]
        mov [ecx + 4 * \word], eax
    .endr
    mov eax, ebp
    sub eax, fs:[0]
    mov [ecx + 12], eax
    mov eax, ebp
    sub eax, esp
    mov [ecx + 16], eax
    mov eax, [ebp - 12]
    mov fs:[0], eax
    leave
    ret

# (out) Gives the x87 control word and MXCSR.
.globl _control_words
_control_words:
    mov eax, [esp + 4]
    fnstcw [eax]
    stmxcsr [eax + 4]
    ret

.section .drectve
.ascii " /export:_call_x87 /export:_use_prolog /export:_control_words"
