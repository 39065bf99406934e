/* Functions for a profile to loop over, to reach through pointers, and to call in odd ways. */

#define EXPORT __declspec(dllexport)
#define NAKED EXPORT __attribute__((naked))

int _fltused;
EXPORT double seen[9];

static int total, calls;
EXPORT int add(int n) { return calls++, total += n; }
EXPORT int has_reached(int goal) { return total >= goal; }
EXPORT void tell(void) { seen[0] = total, seen[1] = calls; }

EXPORT int same(int n) { return n; }
EXPORT long long same_wide(long long n) { return n; }
EXPORT float same_single(float n) { return n; }
EXPORT double same_double(double n) { return n; }
EXPORT int __stdcall digits(int a, int b, int c) { return 100 * a + 10 * b + c; }
EXPORT double __fastcall mixed(double a, int b, float c, int d, int e) {
    return 10000 * a + 1000 * b + 100 * c + 10 * d + e;
}
EXPORT int divide(int a, int b) { return a / b; }
EXPORT void put(double *to, int value) { *to = value; }
NAKED int misalignment(void) { __asm__("lea 4(%esp), %eax; and $15, %eax; ret"); }

/* As link-time code generation leaves functions: ESI - EDI * EBP + EAX comes back in EBX, and
   XMM1 * XMM7 in XMM2. It keeps no other register. */
NAKED void private_convention(void) {
    __asm__("imul %ebp, %edi; lea (%esi, %eax), %ebx; sub %edi, %ebx;"
            "cvtss2sd %xmm1, %xmm2; mulsd %xmm7, %xmm2;"
            "xor %esi, %esi; xor %edi, %edi; xor %ebp, %ebp; xorps %xmm7, %xmm7; ret");
}

typedef struct Object Object;
struct Object {
    int(__thiscall *const *methods)(Object *, int);
    int base;
};
static int __thiscall plus(Object *self, int n) { return self->base + n; }
static int __thiscall minus(Object *self, int n) { return self->base - n; }
static int(__thiscall *const methods[])(Object *, int) = {plus, minus};
EXPORT Object object = {methods, 50};

typedef struct {
    unsigned char flag;
    short level;
    signed char sign;
    double scale;
    const char *name;
    float weight;
    const unsigned short *title;
    long long seed;
} Settings;

EXPORT void take(const Settings *settings) {
    seen[0] = settings->flag, seen[1] = settings->level, seen[2] = settings->sign;
    seen[3] = settings->scale, seen[4] = settings->weight, seen[5] = (int)(settings->seed >> 32);
    for (const char *at = settings->name; *at; at++) seen[6] = seen[6] * 256 + (unsigned char)*at;
    for (const unsigned short *at = settings->title; *at; at++) seen[7] = seen[7] * 65536 + *at;
}

/* The loop that benchmarks/sampling.py compares `sample` with, round FastNoiseLite's GetNoise. */
typedef float __vectorcall Noise(void *self, float unused, float x, float y);

EXPORT void fill(float *to, int size, Noise *noise, void *self, int x, int y) {
    for (int j = 0; j < size; j++)
        for (int i = 0; i < size; i++) *to++ = noise(self, 0, x * size + i, y * size + j);
}
