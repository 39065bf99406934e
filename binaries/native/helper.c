// The native engine's helper: a process that maps a snapshot at the guest's own addresses,
// confines itself, and runs the guest on the real CPU, as 32-bit or as 64-bit code.
//
// Whatever stops the guest is a signal, the gate's int3 included. The handler reports the
// registers, serves the parent's requests, and resumes the guest by returning with new ones.
// The other end is tgen/emulator/engines/native/.
#include "linux.h"

#define SYSTEM_CALL(...) PAD_ARGUMENTS(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define PAD_ARGUMENTS(n, a, b, c, d, e, f, ...) \
    system_call(n, (u64)(a), (u64)(b), (u64)(c), (u64)(d), (u64)(e), (u64)(f))
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

enum { CHANNEL, SNAPSHOT };  // descriptors
enum { MAP = 1, CONFINE, DISCARD, READ, WRITE, RUN };
enum { READY, MAPPING, SIGNALS, THREAD_BLOCK, MEMORY_CAP, SECCOMP };
enum { STOP_MARK = 0x706f7473, ARITHMETIC_FLAGS = 0x8d5, USUAL_FLAGS = 0x202 };
enum { OWN_SIZE = 1 << 20, PAGE = 4096 };

struct registers { u64 general[16], ip, eflags; };
struct thread { u64 bits, fs, gs; };
struct request {
    u64 kind;
    union {
        struct { u64 address, size, protection, is_shared, file, offset; };
        struct { u64 memory_cap, last_file; struct thread thread; };
        struct { u64 keeps_fpu; struct registers registers; };
    };
};

// Where a signal's frame has each register, in x86's order.
static const unsigned char saved_at[] = {13, 14, 12, 11, 15, 10, 9, 8, 0, 1, 2, 3, 4, 5, 6, 7};
static char handler_stack[1 << 16];
static struct thread thread;
static u32 started;

static _Noreturn void quit(void) {
    for (;;) SYSTEM_CALL(SYS_EXIT_GROUP, 1);
}

// Quits once the parent has gone.
static void transfer(u64 direction, const void *start, u64 size) {
    for (u64 done = 0; done < size;) {
        long count = SYSTEM_CALL(direction, CHANNEL, (u64)start + done, size - done);
        if (count <= 0) quit();
        done += count;
    }
}

static void report_status(u32 step, int error) {
    u32 status[] = {step, error};
    transfer(SYS_WRITE, status, sizeof status);
}

static long require(u32 step, long result) {
    if (result < 0 && result > -4096) {
        report_status(step, result);
        // Let the parent finish sending, so that it reads the status rather than a reset.
        for (char ignored = 0;;) transfer(SYS_READ, &ignored, 1);
    }
    return result;
}

static void resume(struct user_context *c, const struct request *request) {
    const struct registers *r = &request->registers;
    for (u32 i = 0; i < COUNT(saved_at); i++) c->registers[saved_at[i]] = r->general[i];
    c->ip = r->ip, c->eflags = (r->eflags & ARITHMETIC_FLAGS) | USUAL_FLAGS;
    c->cs = thread.bits == 32 ? CODE_32_SELECTOR : CODE_64_SELECTOR, c->ss = DATA_SELECTOR;
    // Linux resets the FPU; the gate then loads the guest's from its memory.
    if (!request->keeps_fpu) c->fpu = 0;
    // A signal's frame lacks these, and the last chunk may have changed them.
    __asm__ volatile("mov %0, %%ds; mov %0, %%es" : : "r"(DATA_SELECTOR));
    if (thread.bits == 32) {
        __asm__ volatile("mov %k0, %%fs; mov %k1, %%gs" : : "r"(thread.fs), "r"(thread.gs));
    } else {
        SYSTEM_CALL(SYS_ARCH_PRCTL, ARCH_SET_FS, thread.fs);
        SYSTEM_CALL(SYS_ARCH_PRCTL, ARCH_SET_GS, thread.gs);
    }
}

static void report_stop(u32 signal, const struct user_context *c) {
    struct { u64 mark, signal, vector, error, address; struct registers registers; } stop;
    stop.mark = STOP_MARK, stop.signal = signal, stop.vector = c->vector, stop.error = c->error;
    stop.address = c->fault_address, stop.registers.ip = c->ip, stop.registers.eflags = c->eflags;
    for (u32 i = 0; i < COUNT(saved_at); i++) stop.registers.general[i] = c->registers[saved_at[i]];
    transfer(SYS_WRITE, &stop, sizeof stop);
}

static void on_signal(u32 signal, void *unused, struct user_context *c) {
    // Returning from a signal sets only some flags. NT and ID would pass to the next chunk.
    __asm__ volatile("pushq %0; popfq" : : "i"(USUAL_FLAGS) : "cc", "memory");
    started++ ? report_stop(signal, c) : report_status(READY, 0);
    started = 1;
    for (struct request request;;) {
        transfer(SYS_READ, &request, sizeof request);
        switch (request.kind) {
        case READ: transfer(SYS_WRITE, (void *)request.address, request.size); break;
        case WRITE: transfer(SYS_READ, (void *)request.address, request.size); break;
        case DISCARD:
            if (SYSTEM_CALL(SYS_MADVISE, request.address, request.size, MADV_DONTNEED)) quit();
            break;
        case RUN: resume(c, &request); return;
        default: quit();
        }
    }
}

// Descriptor 0 stands for zeros.
static void map(const struct request *r) {
    u64 flags = MAP_FIXED | MAP_NORESERVE | (r->is_shared ? MAP_SHARED : MAP_PRIVATE);
    require(MAPPING, SYSTEM_CALL(SYS_MMAP, r->address, r->size, r->protection,
                                 flags | (r->file ? 0 : MAP_ANONYMOUS), r->file, r->offset));
    // Every chunk faults these in anew; large pages make that a few faults, where allowed.
    if (!r->file && r->size >= 8 << 20)
        SYSTEM_CALL(SYS_MADVISE, r->address, r->size, MADV_HUGEPAGE);
}

static void catch_signals(void) {
    static const u32 signals[] = {SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV, SIGALRM, SIGSYS};
    static const u64 none;
    static const struct signal_stack stack = {handler_stack, 0, sizeof handler_stack};
    static const struct signal_action action = {
        on_signal, SA_SIGINFO | SA_RESTORER | SA_ONSTACK, return_from_signal, -1,
    };
    require(SIGNALS, SYSTEM_CALL(SYS_SIGALTSTACK, &stack));
    for (u32 i = 0; i < COUNT(signals); i++)
        require(SIGNALS, SYSTEM_CALL(SYS_RT_SIGACTION, signals[i], &action, 0, sizeof none));
    require(SIGNALS, SYSTEM_CALL(SYS_RT_SIGPROCMASK, SIG_SETMASK, &none, 0, sizeof none));
}

// For 32-bit code. Only the 32-bit interface makes one, from a record below 4 GiB.
static u64 selector_for(u64 address) {
    enum { ANY_ENTRY = -1, FLAT_32_BIT_DATA = 0x51, RING_3 = 3 };
    if (!address) return 0;
    struct thread_area *area = (void *)require(THREAD_BLOCK, SYSTEM_CALL(
        SYS_MMAP, 0, PAGE, PROT_READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1));
    *area = (struct thread_area){ANY_ENTRY, address, 0xfffff, FLAT_32_BIT_DATA};
    int result = SYS32_SET_THREAD_AREA;
    __asm__ volatile("int $0x80" : "+a"(result) : "b"(area) : "memory", "r8", "r9", "r10", "r11");
    require(THREAD_BLOCK, result);
    u64 selector = area->entry << 3 | RING_3;
    SYSTEM_CALL(SYS_MUNMAP, area, PAGE);
    return selector;
}

#define LOAD(field) {BPF_LOAD, 0, 0, field}
#define TRAP_UNLESS(value) {BPF_IF_EQUAL, 1, 0, value}, {BPF_RETURN, 0, 0, SECCOMP_TRAP}
#define ALLOW(value) {BPF_IF_EQUAL, 0, 1, value}, {BPF_RETURN, 0, 0, SECCOMP_ALLOW}
#define ALLOW_WITH(call, argument, value) \
    {BPF_IF_EQUAL, 0, 4, call}, LOAD(argument), TRAP_UNLESS(value), \
    {BPF_RETURN, 0, 0, SECCOMP_ALLOW}

// A guest can jump into this code, so the filter must be safe whoever makes the calls. The test
// of the address only hands an honest guest's system call to the parent.
static const struct bpf_instruction filter[] = {
    LOAD(CALL_ARCH), TRAP_UNLESS(AUDIT_ARCH_X86_64),
    LOAD(CALL_ADDRESS_HIGH), TRAP_UNLESS(BASE >> 32),
    LOAD(CALL_NUMBER),
    ALLOW(SYS_RT_SIGRETURN),
    ALLOW(SYS_EXIT_GROUP),
    ALLOW_WITH(SYS_READ, CALL_ARGUMENT_0, CHANNEL),
    ALLOW_WITH(SYS_WRITE, CALL_ARGUMENT_0, CHANNEL),
    ALLOW_WITH(SYS_MADVISE, CALL_ARGUMENT_2, MADV_DONTNEED),
    TRAP_UNLESS(SYS_ARCH_PRCTL), LOAD(CALL_ARGUMENT_0), ALLOW(ARCH_SET_FS), ALLOW(ARCH_SET_GS),
    {BPF_RETURN, 0, 0, SECCOMP_TRAP},
};

static void confine(u64 memory_cap, u64 last_file) {
    static const struct bpf_program program = {COUNT(filter), filter};
    static const struct resource_limit no_core;
    struct resource_limit cap = {memory_cap, memory_cap};
    for (u64 file = SNAPSHOT; file <= last_file; file++) SYSTEM_CALL(SYS_CLOSE, file);
    require(MEMORY_CAP, SYSTEM_CALL(SYS_SETRLIMIT, RLIMIT_CORE, &no_core));
    require(MEMORY_CAP, SYSTEM_CALL(SYS_SETRLIMIT, RLIMIT_AS, &cap));
    require(SECCOMP, SYSTEM_CALL(SYS_PRCTL, PR_SET_NO_NEW_PRIVS, 1));
    require(SECCOMP, SYSTEM_CALL(SYS_PRCTL, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

_Noreturn void prepare(void) {
    // If the parent went before this, the channel is closed, and the next transfer quits.
    SYSTEM_CALL(SYS_PRCTL, PR_SET_PDEATHSIG, SIGKILL);
    SYSTEM_CALL(SYS_PRCTL, PR_SET_NAME, "tgen-helper");
    // The first stack and the vDSO, which a wild pointer would otherwise reach.
    SYSTEM_CALL(SYS_MUNMAP, BASE + OWN_SIZE, USER_END - BASE - OWN_SIZE);
    struct request request;
    while (transfer(SYS_READ, &request, sizeof request), request.kind == MAP) map(&request);
    catch_signals();
    thread = request.thread;
    if (thread.bits == 32) thread.fs = selector_for(thread.fs), thread.gs = selector_for(thread.gs);
    confine(request.memory_cap, request.last_file);
    __builtin_trap();  // into on_signal, for good
}
