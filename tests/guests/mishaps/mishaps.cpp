// A grid generator that goes wrong in the way that its x chooses, two calls deep.

#define EXPORT extern "C" __declspec(dllexport) __declspec(noinline)
#define IMPORT extern "C" __declspec(dllimport)

IMPORT void *malloc(unsigned size);
IMPORT void free(void *pointer);
IMPORT void abort();
IMPORT void exit(int status);
IMPORT int printf(const char *format, ...);
IMPORT int strcmp(const char *a, const char *b);
IMPORT int system(const char *command);
IMPORT void *__stdcall GetModuleHandleA(const char *name);

namespace std {
struct exception {
    void *vtable;
    const char *text;
};
}  // namespace std

namespace world {
struct TooSteep : std::exception {};
}  // namespace world

enum Mishap {
    NONE, NULL_READ, NULL_WRITE, NULL_CALL, BAD_READ, BAD_WRITE, BAD_JUMP, STACK_OVERFLOW,
    HEAP_EXHAUSTED, INVALID_FREE, UNIMPLEMENTED_IMPORT, BAD_HOST_CALL, SYSTEM_CALL, CPP_EXCEPTION,
    ABORT, EXIT, DIVIDE_ERROR, BREAKPOINT, INVALID_INSTRUCTION, CPU_EXCEPTION, TIMEOUT,
};

static volatile int sink, zero;
static const int constant = 7;

// Made at run time, so that the compiler cannot see what is wrong with it.
template <class T> static T pointer(const volatile void *address) {
    return (T)((unsigned)address + zero);
}

EXPORT void recurse() {
    if (!zero) recurse();
    sink = 1;
}

EXPORT void go_wrong(int mishap, int *heights) {
    switch (mishap) {
    case NONE: printf("%d heights\n", 16); break;
    case NULL_READ: sink = pointer<int *>(nullptr)[2]; break;
    case NULL_WRITE: pointer<int *>(nullptr)[2] = 0x5EED; break;
    case NULL_CALL: pointer<void (*)()>(nullptr)(); break;
    case BAD_READ: sink = *pointer<int *>((void *)0x0BAD0000); break;
    case BAD_WRITE: *pointer<int *>(&constant) = 0x5EED; break;
    case BAD_JUMP: pointer<void (*)()>(heights)(); break;
    case STACK_OVERFLOW: recurse(); break;
    case HEAP_EXHAUSTED: while (!zero) sink = (int)malloc(100000); break;
    case INVALID_FREE: free(heights), free(heights); break;
    case UNIMPLEMENTED_IMPORT: system("pause"); break;
    case BAD_HOST_CALL: printf("%s", 16); break;
    case SYSTEM_CALL: __asm__ volatile("int $0x2e"); break;
    case CPP_EXCEPTION: throw world::TooSteep{{nullptr, "slope of 91 degrees"}};
    case ABORT: abort(); break;
    case EXIT: exit(3); break;
    case DIVIDE_ERROR: sink = sink / zero; break;
    case BREAKPOINT: __asm__ volatile("int3"); break;
    case INVALID_INSTRUCTION: __asm__ volatile("ud2"); break;
    case CPU_EXCEPTION: __asm__ volatile("bound %0, %1" : : "r"(-1), "m"(*(long long *)heights)); break;
    case TIMEOUT: while (!zero) sink = 1; break;
    }
    sink = 0;
}

EXPORT int *generate(int x, int y) {
    int *heights = (int *)malloc(16 * sizeof(int));
    for (int i = 0; i < 16; i++) heights[i] = y + i;
    sink = strcmp("hill", "dale");
    GetModuleHandleA(nullptr);
    go_wrong(x, heights);
    return heights;
}

// The vtable that every thrown type's description points to, which nothing here reads.
void *type_info_vtable __asm__("??_7type_info@@6B@");
