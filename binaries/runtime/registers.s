# Functions that C cannot express, because of where Visual C++ puts their arguments.
.include "function.inc"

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

# 64-bit shifts of edx:eax by cl.
.macro shift name, double, single, from, to, fill
function \name
    cmp cl, 32
    jae 1f
    \double \to, \from, cl
    \single \from, cl
    ret
1:  mov \to, \from
    \fill
    \single \to, cl
    cmp cl, 64
    cmovae \to, \from
    ret
.endm

shift shift_left, shld, shl, eax, edx, "xor eax, eax"
shift shift_right, shrd, shr, edx, eax, "xor edx, edx"
shift shift_right_signed, shrd, sar, edx, eax, "sar edx, 31"

# 64-bit division with the quotient in edx:eax and the remainder in ebx:ecx.
.macro divide name, target
function \name
    sub esp, 8
    push esp
    .rept 4
        push dword ptr [esp + 28]
    .endr
    call _\target
    add esp, 20
    pop ecx
    pop ebx
    ret 16
.endm

divide divide_both, quotient_and_rest
divide divide_both_unsigned, quotient_and_rest_unsigned
