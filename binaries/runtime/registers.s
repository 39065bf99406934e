# Functions that C cannot express, because of where Visual C++ puts their arguments.
.intel_syntax noprefix
.text

.macro function name
    .globl _\name
    .p2align 4
_\name:
.endm

# Arguments in xmm0 and xmm1, result in xmm0.
.macro in_sse name, target, move, width, size, arguments=1
function \name
    sub esp, 16
    \move [esp], xmm0
    .if \arguments == 2
        \move [esp + \size], xmm1
    .endif
    call _\target
    fstp \width ptr [esp]
    \move xmm0, [esp]
    add esp, 16
    ret
.endm

.irp name, acos, asin, atan, cos, exp, log, sin, tan
    in_sse _libm_sse2_\name\()_precise, \name, movsd, qword, 8
    in_sse __libm_sse2_\name\()f, \name\()f, movss, dword, 4
.endr
in_sse _libm_sse2_log10_precise, mended_log10, movsd, qword, 8
in_sse __libm_sse2_log10f, log10f, movss, dword, 4
in_sse _libm_sse2_pow_precise, pow, movsd, qword, 8, 2
in_sse __libm_sse2_atan2, atan2, movsd, qword, 8, 2
in_sse __libm_sse2_powf, powf, movss, dword, 4, 2

function _libm_sse2_sqrt_precise
    sqrtsd xmm0, xmm0
    ret

# Arguments on the x87 stack, the last on top; result in st(0).
.macro in_x87 name, target, arguments=1
function _CI\name
    sub esp, 16
    .if \arguments == 2
        fstp qword ptr [esp + 8]
    .endif
    fstp qword ptr [esp]
    call _\target
    add esp, 16
    ret
.endm

.irp name, acos, asin, atan, cos, cosh, exp, log, sin, sinh, sqrt, tan, tanh
    in_x87 \name, \name
.endr
in_x87 log10, mended_log10
.irp name, atan2, fmod, pow
    in_x87 \name, \name, 2
.endr

# Pops st(0) into edx:eax, rounding towards zero.
function _ftol
    sub esp, 12
    fnstcw [esp + 8]
    movzx eax, word ptr [esp + 8]
    or ah, 0x0C
    mov [esp + 10], ax
    fldcw [esp + 10]
    fistp qword ptr [esp]
    fldcw [esp + 8]
    pop eax
    pop edx
    add esp, 4
    ret

# Visual C++ 6's shared prologue: builds the caller's frame and links in the handler from eax.
function _EH_prolog
    push -1
    push eax
    push dword ptr fs:[0]
    mov fs:[0], esp
    mov eax, [esp + 12]
    mov [esp + 12], ebp
    lea ebp, [esp + 12]
    jmp eax

function _setjmp
    mov edx, [esp + 4]
    mov [edx], ebp
    mov [edx + 4], ebx
    mov [edx + 8], edi
    mov [edx + 12], esi
    mov [edx + 16], esp
    mov eax, [esp]
    mov [edx + 20], eax
    mov eax, fs:[0]
    mov [edx + 24], eax
    xor eax, eax
    ret

# Runs no destructors on the way, which standard C++ does not ask for either.
function longjmp
    mov edx, [esp + 4]
    mov eax, [esp + 8]
    cmp eax, 1
    adc eax, 0  # 0 becomes 1
    mov ecx, [edx + 24]
    mov fs:[0], ecx
    mov ebp, [edx]
    mov ebx, [edx + 4]
    mov edi, [edx + 8]
    mov esi, [edx + 12]
    mov esp, [edx + 16]
    add esp, 4
    jmp [edx + 20]
