// The native engine's helper: a 32-bit process that maps a snapshot at the guest's own addresses,
// confines itself, and runs the guest on the real CPU.
//
// Whatever stops the guest is a signal, the gate's int3 included. The handler reports the
// registers, serves the parent's requests, and resumes the guest by returning with new ones.
// The other end is tgen/emulator/engines/native/.
#include "linux.h"

#define SYSTEM_CALL(...) PAD_ARGUMENTS(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define PAD_ARGUMENTS(n, a, b, c, d, e, f, ...) \
    system_call(n, (u32)(a), (u32)(b), (u32)(c), (u32)(d), (u32)(e), (u32)(f))
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

enum { CHANNEL, SNAPSHOT, PROGRAM };
enum { MAP = 1, CONFINE, DISCARD, READ, WRITE, RUN };
enum { FROM_SNAPSHOT, ZEROS, SHARED };
enum { READY, MAPPING, SIGNALS, THREAD_BLOCK, MEMORY_CAP, SECCOMP };
enum { STOP_MARK = 0x706f7473, ARITHMETIC_FLAGS = 0x8d5, USUAL_FLAGS = 0x202 };

struct registers { u32 eax, ecx, edx, ebx, esp, ebp, esi, edi, eip, eflags; };
struct request {
    u32 kind;
    union {
        struct { u32 address, size, rights, backing; };
        struct registers registers;
    };
};

static char handler_stack[1 << 16];
static u32 started, code_selector, data_selector, thread_selector;

static _Noreturn void quit(void) {
    for (;;) SYSTEM_CALL(SYS_EXIT_GROUP, 1);
}

// Quits once the parent has gone.
static void transfer(u32 direction, const void *start, u32 size) {
    for (u32 done = 0; done < size;) {
        int count = SYSTEM_CALL(direction, CHANNEL, (u32)start + done, size - done);
        if (count <= 0) quit();
        done += count;
    }
}

static void report_status(u32 step, int error) {
    u32 status[] = {step, error};
    transfer(SYS_WRITE, status, sizeof status);
}

static void require(u32 step, int result) {
    if (result < 0 && result > -4096) {
        report_status(step, result);
        // Let the parent finish sending, so that it reads the status rather than a reset.
        for (char ignored = 0;;) transfer(SYS_READ, &ignored, 1);
    }
}

static void resume(struct user_context *c, const struct registers *r) {
    c->eax = r->eax, c->ecx = r->ecx, c->edx = r->edx, c->ebx = r->ebx;
    c->esp = r->esp, c->ebp = r->ebp, c->esi = r->esi, c->edi = r->edi, c->eip = r->eip;
    c->eflags = (r->eflags & ARITHMETIC_FLAGS) | USUAL_FLAGS;
    c->cs = code_selector, c->ds = c->es = c->ss = data_selector;
    c->fs = thread_selector, c->gs = 0;
    c->fpu = 0;  // Linux resets the FPU; the gate then loads the guest's from its memory.
}

static void on_signal(u32 signal, void *unused, struct user_context *c) {
    // Returning from a signal sets only some flags. NT and ID would pass to the next chunk.
    __asm__ volatile("pushl %0; popfl" : : "i"(USUAL_FLAGS) : "cc", "memory");
    if (started) {
        u32 stop[] = {
            STOP_MARK, signal, c->vector, c->error, c->fault_address,
            c->eax, c->ecx, c->edx, c->ebx, c->esp, c->ebp, c->esi, c->edi, c->eip, c->eflags,
        };
        transfer(SYS_WRITE, stop, sizeof stop);
    } else {
        started = 1, code_selector = c->cs, data_selector = c->ss;
        report_status(READY, 0);
    }
    for (struct request request;;) {
        transfer(SYS_READ, &request, sizeof request);
        switch (request.kind) {
        case READ: transfer(SYS_WRITE, (void *)request.address, request.size); break;
        case WRITE: transfer(SYS_READ, (void *)request.address, request.size); break;
        case DISCARD:
            if (SYSTEM_CALL(SYS_MADVISE, request.address, request.size, MADV_DONTNEED)) quit();
            break;
        case RUN: resume(c, &request.registers); return;
        default: quit();
        }
    }
}

static void map(const struct request *r) {
    u32 zeros = r->backing == ZEROS, flags = MAP_FIXED | MAP_NORESERVE;
    flags |= (r->backing == SHARED ? MAP_SHARED : MAP_PRIVATE) | (zeros ? MAP_ANONYMOUS : 0);
    require(MAPPING, SYSTEM_CALL(SYS_MMAP2, r->address, r->size, r->rights, flags,
                                 zeros ? -1 : SNAPSHOT, r->address >> 12));
    // Every chunk faults these in anew; large pages make that a few faults, where allowed.
    if (zeros && r->size >= 8 << 20)
        SYSTEM_CALL(SYS_MADVISE, r->address, r->size, MADV_HUGEPAGE);
}

static void catch_signals(void) {
    static const u32 signals[] = {SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV, SIGALRM, SIGSYS};
    static const u32 none[2];
    static const struct signal_stack stack = {handler_stack, 0, sizeof handler_stack};
    static const struct signal_action action = {
        on_signal, SA_SIGINFO | SA_RESTORER | SA_ONSTACK, return_from_signal, {-1, -1},
    };
    require(SIGNALS, SYSTEM_CALL(SYS_SIGALTSTACK, &stack));
    for (u32 i = 0; i < COUNT(signals); i++)
        require(SIGNALS, SYSTEM_CALL(SYS_RT_SIGACTION, signals[i], &action, 0, sizeof none));
    require(SIGNALS, SYSTEM_CALL(SYS_RT_SIGPROCMASK, SIG_SETMASK, none, 0, sizeof none));
}

static void point_fs_at(u32 address) {
    enum { ANY_ENTRY = -1, FLAT_32_BIT_DATA = 0x51, RING_3 = 3 };
    struct thread_area area = {ANY_ENTRY, address, 0xfffff, FLAT_32_BIT_DATA};
    require(THREAD_BLOCK, SYSTEM_CALL(SYS_SET_THREAD_AREA, &area));
    thread_selector = area.entry << 3 | RING_3;
}

#define LOAD(field) {BPF_LOAD, 0, 0, field}
#define TRAP_UNLESS(test, value) {test, 1, 0, value}, {BPF_RETURN, 0, 0, SECCOMP_TRAP}
#define ALLOW(call) {BPF_IF_EQUAL, 0, 1, call}, {BPF_RETURN, 0, 0, SECCOMP_ALLOW}
#define ALLOW_WITH(call, argument, value) \
    {BPF_IF_EQUAL, 0, 4, call}, LOAD(argument), TRAP_UNLESS(BPF_IF_EQUAL, value), \
    {BPF_RETURN, 0, 0, SECCOMP_ALLOW}

// A guest can jump into this code, so the filter must be safe whoever makes the calls. The test
// of the address only turns an honest guest's system call into a fault report.
static const struct bpf_instruction filter[] = {
    LOAD(CALL_ARCH), TRAP_UNLESS(BPF_IF_EQUAL, AUDIT_ARCH_I386),
    LOAD(CALL_ADDRESS), TRAP_UNLESS(BPF_IF_AT_LEAST, BASE),
    {BPF_IF_AT_LEAST, 0, 1, BASE + (1 << 20)}, {BPF_RETURN, 0, 0, SECCOMP_TRAP},
    LOAD(CALL_NUMBER),
    ALLOW(SYS_RT_SIGRETURN),
    ALLOW(SYS_EXIT_GROUP),
    ALLOW_WITH(SYS_READ, CALL_ARGUMENT_0, CHANNEL),
    ALLOW_WITH(SYS_WRITE, CALL_ARGUMENT_0, CHANNEL),
    ALLOW_WITH(SYS_MADVISE, CALL_ARGUMENT_2, MADV_DONTNEED),
    {BPF_RETURN, 0, 0, SECCOMP_TRAP},
};

static void confine(u32 memory_cap) {
    static const struct bpf_program program = {COUNT(filter), filter};
    static const struct resource_limit no_core;
    struct resource_limit cap = {memory_cap, memory_cap};
    SYSTEM_CALL(SYS_CLOSE, SNAPSHOT);
    SYSTEM_CALL(SYS_CLOSE, PROGRAM);
    require(MEMORY_CAP, SYSTEM_CALL(SYS_SETRLIMIT, RLIMIT_CORE, &no_core));
    require(MEMORY_CAP, SYSTEM_CALL(SYS_SETRLIMIT, RLIMIT_AS, &cap));
    require(SECCOMP, SYSTEM_CALL(SYS_PRCTL, PR_SET_NO_NEW_PRIVS, 1));
    require(SECCOMP, SYSTEM_CALL(SYS_PRCTL, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

_Noreturn void prepare(void) {
    // If the parent went before this, the channel is closed, and the next transfer quits.
    SYSTEM_CALL(SYS_PRCTL, PR_SET_PDEATHSIG, SIGKILL);
    SYSTEM_CALL(SYS_PRCTL, PR_SET_NAME, "tgen-helper");
    struct request request;
    while (transfer(SYS_READ, &request, sizeof request), request.kind == MAP) map(&request);
    catch_signals();
    point_fs_at(request.address);
    confine(request.size);
    __builtin_trap();  // into on_signal, for good
}
