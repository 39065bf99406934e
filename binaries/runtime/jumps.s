# Leaving a function by another way than its end. All of it is plain instructions, for any engine.
.include "function.inc"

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

# The functions that it leaves run their destructors and __finally blocks, as on Windows.
function longjmp
    mov edx, [esp + 4]
    push 0
    push 0
    push 0
    push dword ptr [edx + 24]
    call "_RtlUnwind@16"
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

.macro keeping_registers
    .irp register, ebp, ebx, esi, edi
        push \register
    .endr
.endm

.macro return_with_registers
    .irp register, edi, esi, ebx, ebp
        pop \register
    .endr
    ret
.endm

# (code, ebp): a filter, a destructor's stub or a catch block, which shares its function's frame.
function call_in_frame
    keeping_registers
    mov eax, [esp + 20]
    mov ebp, [esp + 24]
    call eax
    return_with_registers

# (code, ebp, esp)
function jump_into_frame
    mov eax, [esp + 4]
    mov ebp, [esp + 8]
    mov esp, [esp + 12]
    jmp eax

# (record, link, context, spare). Handlers are written as cdecl and as stdcall.
function call_handler
    keeping_registers
    mov ebp, esp
    .rept 4
        push dword ptr [esp + 32]
    .endr
    mov eax, [esp + 4]
    call [eax + 4]
    mov esp, ebp
    return_with_registers

# Each function's own handler puts its tables in eax and jumps here.
function __CxxFrameHandler3
    push eax
    push dword ptr [esp + 12]
    push dword ptr [esp + 12]
    call _handle_in_function
    add esp, 12
    ret
