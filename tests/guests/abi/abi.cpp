// Every calling convention and argument type, in both directions, as the compiler lays them out.
#define EXPORT extern "C" __declspec(dllexport)
#define IMPORT extern "C" __declspec(dllimport)
using i64 = long long;

extern "C" int _fltused;
int _fltused;

// Each weight differs, so that a swapped or dropped argument shows.
#define MIX(a, b, c, d, e) (a + 10.0 * b + 100.0 * (double)c + 1000.0 * d + 10000.0 * e)
EXPORT double __cdecl mix_cdecl(float a, int b, i64 c, double d, int e) { return MIX(a, b, c, d, e); }
EXPORT double __stdcall mix_stdcall(float a, int b, i64 c, double d, int e) { return MIX(a, b, c, d, e); }
EXPORT double __fastcall mix_fastcall(float a, int b, i64 c, double d, int e) { return MIX(a, b, c, d, e); }
struct __declspec(dllexport) Mixer {
    int bias;
    double mix(float a, int b, i64 c, double d, int e);
};
double Mixer::mix(float a, int b, i64 c, double d, int e) { return bias + MIX(a, b, c, d, e); }
EXPORT int __fastcall three_fastcall(int a, int b, int c) { return a * 100 + b * 10 + c; }

EXPORT int negate32(int a) { return -a; }
EXPORT i64 negate64(i64 a) { return -a; }
EXPORT float same_float(float a) { return a; }
EXPORT double same_double(double a) { return a; }
EXPORT unsigned argument_address(int a) { return (unsigned)__builtin_frame_address(0) + 8; }

struct Host { __declspec(dllimport) int method(int, int); };
IMPORT double host_cdecl(float, int, i64, double, unsigned);
IMPORT double __stdcall host_stdcall(float, int, i64, double, unsigned);
IMPORT int __fastcall host_fastcall(int, float, int, int);
IMPORT float host_float(float);
IMPORT i64 host_wide(unsigned long long);
IMPORT int host_text(const char *);
IMPORT int host_again(int);
IMPORT int host_count();
IMPORT int __stdcall host_ordinal(int, int);
IMPORT void absent_function();
IMPORT void absent_ordinal();
IMPORT int absent_data;

EXPORT double call_cdecl() { return 1 + host_cdecl(1.5f, -2, -3000000000000, 4.25, 0xffffffff); }
EXPORT double call_stdcall() { return 1 + host_stdcall(1.5f, -2, -3000000000000, 4.25, 0xffffffff); }
EXPORT int call_fastcall() { return 1 + host_fastcall(1, 2.5f, -3, 4); }
EXPORT int call_thiscall(Host *host) { return 1 + host->method(2, -3); }
EXPORT float call_float(float a) { return 1 + host_float(a); }
EXPORT i64 call_wide() { return 1 + host_wide(0xfedcba9876543210); }
EXPORT int call_text(const char *text) { return 1 + host_text(text); }
EXPORT int call_again(int n) { return n ? n + host_again(n - 1) : 0; }
EXPORT int call_count() { return 100 + host_count(); }
EXPORT int call_ordinal() { return 1 + host_ordinal(7, 5); }
EXPORT void call_absent_function() { absent_function(); }
EXPORT void call_absent_ordinal() { absent_ordinal(); }
EXPORT int read_absent_data() { return absent_data; }

static int target = 1234;
int *volatile pointer = &target;  // needs a relocation in data, and one in code
EXPORT int through_pointer() { return *pointer; }

static int count;
EXPORT int next_count() { return ++count; }

static volatile int order;
static struct Static { Static(int digit) { order = order * 10 + digit; } } first(1), second(2);
EXPORT int initializer_order() { return order; }
using Initializer = void (*)();
#pragma section(".CRT$XCA", read)
#pragma section(".CRT$XCZ", read)
EXPORT __declspec(allocate(".CRT$XCA")) const Initializer initializers_start = nullptr;
EXPORT __declspec(allocate(".CRT$XCZ")) const Initializer initializers_end = nullptr;

// What the Visual C++ runtime links in for __declspec(thread).
#pragma section(".tls", read, write)
#pragma section(".tls$ZZZ", read, write)
extern "C" {
__declspec(allocate(".tls")) char _tls_start = 0;
__declspec(allocate(".tls$ZZZ")) char _tls_end = 0;
unsigned _tls_index = 99;
extern const void *const _tls_used[6] = {&_tls_start, &_tls_end, &_tls_index};
}
__asm__(".globl __tls_array\n.set __tls_array, 0x2c");
static __declspec(thread) int thread_count = 500;
EXPORT int next_thread_count() { return ++thread_count; }
