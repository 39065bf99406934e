/* Functions that show what a profile's steps passed to them. Each leaves doubles in `seen`. */

#define EXPORT __declspec(dllexport)

int __stdcall GetSystemMetrics(int index);

int _fltused;
EXPORT double seen[9];

EXPORT void record(int word, unsigned bits, float single, double full, long long wide) {
    seen[0] = word, seen[1] = bits, seen[2] = single, seen[3] = full;
    seen[4] = (int)(wide >> 32), seen[5] = (unsigned)wide;
}

EXPORT int __stdcall subtract(int a, int b) { return a - b; }
EXPORT int __fastcall digits(int a, int b, int c) { return 100 * a + 10 * b + c; }
EXPORT float quarter(int n) { return n / 4.0f; }
EXPORT long long minus_two_to_the_40th(void) { return -(1ll << 40); }
EXPORT void screen(void) { seen[0] = GetSystemMetrics(0) + GetSystemMetrics(1); }

EXPORT void time_stamp(void) {
    unsigned low, high;
    __asm__ volatile("rdtsc" : "=a"(low), "=d"(high));
    seen[0] = low, seen[1] = high;
}

/* Two things that tell an emulator from the CPU. */
EXPORT void engine(void) {
    unsigned selector, family, unused;
    __asm__ volatile("mov %%cs, %0" : "=r"(selector));
    __asm__ volatile("cpuid" : "=a"(family), "=c"(unused) : "a"(1) : "ebx", "edx");
    seen[0] = selector, seen[1] = family;
}
