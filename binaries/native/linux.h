// The few parts of the 32-bit x86 Linux interface that the helper needs. It has no C library.
#pragma once

typedef unsigned int u32;

enum {
    SYS_READ = 3, SYS_WRITE = 4, SYS_CLOSE = 6, SYS_SETRLIMIT = 75, SYS_PRCTL = 172,
    SYS_RT_SIGRETURN = 173, SYS_RT_SIGACTION = 174, SYS_RT_SIGPROCMASK = 175,
    SYS_SIGALTSTACK = 186, SYS_MMAP2 = 192, SYS_MADVISE = 219, SYS_SET_THREAD_AREA = 243,
    SYS_EXIT_GROUP = 252,
};
enum {
    SIGILL = 4, SIGTRAP = 5, SIGBUS = 7, SIGFPE = 8, SIGKILL = 9, SIGSEGV = 11, SIGALRM = 14,
    SIGSYS = 31,
};
enum { SIG_SETMASK = 2, SA_SIGINFO = 4, SA_RESTORER = 0x04000000, SA_ONSTACK = 0x08000000 };
enum { MAP_SHARED = 1, MAP_PRIVATE = 2 };
enum { MAP_FIXED = 0x10, MAP_ANONYMOUS = 0x20, MAP_NORESERVE = 0x4000 };
enum { MADV_DONTNEED = 4, MADV_HUGEPAGE = 14 };
enum { RLIMIT_CORE = 4, RLIMIT_AS = 9 };
enum { PR_SET_PDEATHSIG = 1, PR_SET_NAME = 15, PR_SET_SECCOMP = 22, PR_SET_NO_NEW_PRIVS = 38 };
enum { SECCOMP_MODE_FILTER = 2, SECCOMP_TRAP = 0x00030000, SECCOMP_ALLOW = 0x7fff0000 };
enum { AUDIT_ARCH_I386 = 0x40000003 };
enum { BPF_LOAD = 0x20, BPF_IF_EQUAL = 0x15, BPF_IF_AT_LEAST = 0x35, BPF_RETURN = 0x06 };
// Offsets in struct seccomp_data.
enum { CALL_NUMBER = 0, CALL_ARCH = 4, CALL_ADDRESS = 8, CALL_ARGUMENT_0 = 16, CALL_ARGUMENT_2 = 32 };

struct bpf_instruction { unsigned short code; unsigned char skip_if_true, skip_if_false; u32 value; };
struct bpf_program { unsigned short length; const struct bpf_instruction *instructions; };
struct signal_action { void *handler; u32 flags; void *restorer; u32 blocked[2]; };
struct signal_stack { void *start; u32 flags, size; };
struct thread_area { u32 entry, base, limit, flags; };
struct resource_limit { u32 soft, hard; };

struct user_context {
    u32 flags, link;
    struct signal_stack stack;
    u32 gs, fs, es, ds, edi, esi, ebp, esp, ebx, edx, ecx, eax;
    u32 vector, error, eip, cs, eflags, esp_at_signal, ss, fpu, old_mask, fault_address;
};

// Returns a negative errno on failure. In entry.S.
int system_call(u32 number, u32 a, u32 b, u32 c, u32 d, u32 e, u32 f);
void return_from_signal(void);
