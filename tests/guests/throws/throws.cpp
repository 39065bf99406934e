// Visual C++'s exceptions and structured ones. throws.txt is what this prints under Wine.

#define IMPORT extern "C" __declspec(dllimport)
#define APART __declspec(noinline)
#define EXPORT extern "C" __declspec(dllexport) APART

IMPORT int printf(const char *format, ...);
IMPORT void exit(int status);
IMPORT void __stdcall RaiseException(unsigned code, unsigned flags, unsigned count, const int *);
IMPORT void *__stdcall AddVectoredExceptionHandler(int is_first, int(__stdcall *)(struct Pointers *));
IMPORT int __stdcall RemoveVectoredExceptionHandler(void *handle);
extern "C" unsigned long _exception_code();
extern "C" void *_exception_info();

namespace std {
class exception {
public:
    __declspec(dllimport) exception(const char *const &text);
    __declspec(dllimport) exception(const exception &);
    __declspec(dllimport) virtual ~exception();
    __declspec(dllimport) virtual const char *what() const;

private:
    const char *text;
    bool is_copy;
};
class logic_error : public exception {};
__declspec(dllimport) void _Xlength_error(const char *);
__declspec(dllimport) bool uncaught_exception();
}  // namespace std

void operator delete(void *) noexcept {}
void operator delete(void *, unsigned) noexcept {}

struct Record {
    unsigned code, flags, cause, address, count, values[15];
};

struct Pointers {
    Record *record;
};

static volatile int zero, sink;

struct Noisy {
    const char *name;
    int copy = 0;
    Noisy(const char *name) : name(name) {}
    Noisy(const Noisy &other) : name(other.name), copy(other.copy + 1) {}
    ~Noisy() { printf("  ~%s, copy %d\n", name, copy); }
};

struct Left { int left = 1; };
struct Right { int right = 2; };
struct Shared { int shared = 3; };
struct Both : Left, Right, virtual Shared {};

struct TooSteep : std::exception {
    TooSteep(const char *text) : exception(text) {}
};

template <class T> APART static void fail(T thrown) {
    Noisy local("thrower's local");
    throw thrown;
}

APART static void descend(int depth) {
    Noisy local(depth ? "outer local" : "inner local");
    if (depth) descend(depth - 1);
    else throw Noisy("thrown");
}

static void by_type() {
    try { fail(7); } catch (char) { printf("wrong\n"); } catch (int n) { printf("int %d\n", n); }
    try { fail(2.5); } catch (int) { printf("wrong\n"); } catch (...) { printf("anything\n"); }
    try { fail("text"); } catch (char *) { printf("wrong\n"); } catch (const char *t) { printf("%s\n", t); }
    try { fail(Both()); } catch (Right &base) { printf("second base %d\n", base.right); }
    try { fail(Both()); } catch (Shared base) { printf("virtual base %d\n", base.shared); }
    static Both both;
    try { fail(&both); } catch (Right *base) { printf("pointer to a base %d\n", base->right); }
    try { descend(1); } catch (Noisy copy) { printf("copy %d\n", copy.copy); }
    try { fail(TooSteep("91 degrees")); } catch (std::exception &e) { printf("%s\n", e.what()); }
    try { std::_Xlength_error("long"); } catch (std::logic_error &e) { printf("%s\n", e.what()); }
}

APART static void pass_on() {
    try {
        descend(0);
    } catch (Noisy &) {
        printf("passing on\n");
        throw;
    }
}

APART static void replace() {
    try { descend(0); } catch (Noisy &) { fail(9); }
}

APART static void handle_another() {
    try { fail(3); } catch (int n) { printf("another %d\n", n); }
}

struct Watching {
    ~Watching() { handle_another(); }
};

static void in_depth() {
    try { pass_on(); } catch (Noisy &again) { printf("again, copy %d\n", again.copy); }
    try { replace(); } catch (int n) { printf("replaced by %d\n", n); }
    try { descend(0); } catch (Noisy &first) { handle_another(), printf("still %s\n", first.name); }
    try { Watching watching; fail(4); } catch (int n) { printf("after a destructor's own, %d\n", n); }
    int sum = 0;
    for (int round = 0; round < 2000; round++) {
        try { throw round; } catch (int n) { sum += n; }
    }
    printf("sum %d, uncaught %d\n", sum, std::uncaught_exception());
}

APART static void go_wrong(int way) {
    static const int values[] = {11, 22};
    if (way == 0) RaiseException(0xE0001234, 0, 2, values);
    if (way == 1) sink = *(volatile int *)(zero + 8);
    if (way == 2) *(volatile int *)(zero + 12) = 1;
    if (way == 3) sink = 1000 / zero;
    if (way == 4) __asm__ volatile("ud2");
    if (way == 5) __asm__ volatile("int3");
    if (way == 6) fail(1);
}

APART static int filter(void *pointers, int verdict) {
    Record *record = ((Pointers *)pointers)->record;
    printf("filter %x", record->code);
    if (record->count == 2) printf(" with %d, %d", record->values[0], record->values[1]);
    printf(" says %d\n", verdict);
    return verdict;
}

APART static void tidily(int way) {
    __try {
        __try { go_wrong(way); } __except (filter(_exception_info(), 0)) { printf("wrong\n"); }
    } __finally {
        printf("finally\n");
    }
}

// Gives the exception's code. With a verdict of 0, nothing handles it.
EXPORT unsigned guarded(int way, int verdict) {
    __try { tidily(way); } __except (filter(_exception_info(), verdict)) { return _exception_code(); }
    return 0;
}

static int __stdcall first_to_know(Pointers *pointers) { return filter(pointers, -1); }

static void structured() {
    for (int way = 0; way <= 6; way++) printf("handled %x\n", guarded(way, 1));
    printf("went on %x\n", guarded(0, -1));
    void *handle = AddVectoredExceptionHandler(1, first_to_know);
    go_wrong(0);
    printf("removed %d\n", RemoveVectoredExceptionHandler(handle));
}

EXPORT int run() {
    by_type();
    in_depth();
    structured();
    return 0;
}

extern "C" void mainCRTStartup() { exit(run()); }

// What Wine cannot be asked, since the program ends or Wine 8 crashes.

EXPORT void uncaught() {
    try { fail(TooSteep("91 degrees")); } catch (int) {}
}

struct Throwing {
    ~Throwing() noexcept(false) { if (!zero) fail(2); }
};

EXPORT void throw_while_unwinding() {
    try { Throwing throwing; fail(1); } catch (...) {}
}

EXPORT int rethrow_inside_catch() {
    try {
        descend(0);
    } catch (...) {
        try { throw; } catch (Noisy &again) { printf("inner\n"); }
        printf("outer\n");
    }
    return 5;
}

EXPORT void crash_in_filter() {
    __try { go_wrong(1); } __except (go_wrong(3), 1) {}
}

// The shim calls back into this program.
EXPORT int catch_around(void (*shim)()) {
    try { shim(); } catch (...) { return 1; }
    return 0;
}

// The vtable that every thrown type's description points to, which nothing here reads.
void *type_info_vtable __asm__("??_7type_info@@6B@");
extern "C" int _fltused = 0;
