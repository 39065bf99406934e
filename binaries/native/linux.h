// The few parts of the x86-64 Linux interface that the helper needs. It has no C library.
#pragma once

typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;

enum {
    SYS_READ = 0, SYS_WRITE = 1, SYS_CLOSE = 3, SYS_MMAP = 9, SYS_MUNMAP = 11,
    SYS_RT_SIGACTION = 13, SYS_RT_SIGPROCMASK = 14, SYS_RT_SIGRETURN = 15, SYS_MADVISE = 28,
    SYS_SIGALTSTACK = 131, SYS_PRCTL = 157, SYS_ARCH_PRCTL = 158, SYS_SETRLIMIT = 160,
    SYS_EXIT_GROUP = 231, SYS32_SET_THREAD_AREA = 243,
};
enum {
    SIGILL = 4, SIGTRAP = 5, SIGBUS = 7, SIGFPE = 8, SIGKILL = 9, SIGSEGV = 11, SIGALRM = 14,
    SIGSYS = 31,
};
enum { SIG_SETMASK = 2, SA_SIGINFO = 4, SA_RESTORER = 0x04000000, SA_ONSTACK = 0x08000000 };
enum { PROT_READ_WRITE = 3, MAP_SHARED = 1, MAP_PRIVATE = 2 };
enum { MAP_FIXED = 0x10, MAP_ANONYMOUS = 0x20, MAP_32BIT = 0x40, MAP_NORESERVE = 0x4000 };
enum { MADV_DONTNEED = 4, MADV_HUGEPAGE = 14 };
enum { RLIMIT_CORE = 4, RLIMIT_AS = 9 };
enum { PR_SET_PDEATHSIG = 1, PR_SET_NAME = 15, PR_SET_SECCOMP = 22, PR_SET_NO_NEW_PRIVS = 38 };
enum { ARCH_SET_GS = 0x1001, ARCH_SET_FS = 0x1002 };
enum { CODE_32_SELECTOR = 0x23, DATA_SELECTOR = 0x2b, CODE_64_SELECTOR = 0x33 };
enum { SECCOMP_MODE_FILTER = 2, SECCOMP_TRAP = 0x00030000, SECCOMP_ALLOW = 0x7fff0000 };
enum { BPF_LOAD = 0x20, BPF_IF_EQUAL = 0x15, BPF_RETURN = 0x06 };
// Offsets in struct seccomp_data.
enum { CALL_NUMBER = 0, CALL_ARCH = 4, CALL_ADDRESS_HIGH = 12 };
enum { CALL_ARGUMENT_0 = 16, CALL_ARGUMENT_2 = 32 };
#define AUDIT_ARCH_X86_64 0xc000003eu
#define USER_END 0x7ffffffff000ul

struct bpf_instruction { u16 code; unsigned char skip_if_true, skip_if_false; u32 value; };
struct bpf_program { u16 length; const struct bpf_instruction *instructions; };
struct signal_action { void *handler; u64 flags; void *restorer; u64 blocked; };
struct signal_stack { void *start; u64 flags, size; };
struct thread_area { u32 entry, base, limit, flags; };
struct resource_limit { u64 soft, hard; };

struct user_context {
    u64 flags, link;
    struct signal_stack stack;
    u64 registers[16];  // r8 to r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp
    u64 ip, eflags;
    u16 cs, gs, fs, ss;
    u64 error, vector, old_mask, fault_address, fpu;
};

// Returns a negative errno on failure. In entry.S.
long system_call(u64 number, u64 a, u64 b, u64 c, u64 d, u64 e, u64 f);
void return_from_signal(void);
