/* Callers and callbacks for the runtime's tests: what the host cannot do with one plain call. */

#define EXPORT __declspec(dllexport)
#define IMPORT __declspec(dllimport)

int _fltused;

void *malloc(unsigned size);
void free(void *pointer);
void longjmp(int *buffer, int value);
__attribute__((returns_twice)) int save_place(int *buffer, int extras) __asm__("__setjmp3");

IMPORT extern char _pctype, __mb_cur_max, _iob, _HUGE, _adjust_fdiv, _Inf, _Nan, _FInf, _FNan;

EXPORT void *imported_data(int index) {
    void *addresses[] = {
        &_pctype, &__mb_cur_max, &_iob, &_HUGE, &_adjust_fdiv, &_Inf, &_Nan, &_FInf, &_FNan,
    };
    return addresses[index];
}

/* Each of these replaces x[i] with function(x[i], y[i]). One of one argument ignores y. */
#define MAP(name, type, call)                                                 \
    EXPORT void name(void *function, double *x, const double *y, int count) { \
        for (int i = 0; i < count; i++) {                                     \
            type a = x[i], b = y[i];                                          \
            x[i] = call;                                                      \
        }                                                                     \
    }

double call_x87(void *function, int arguments, double a, double b);

MAP(map_double, double, ((double (*)(double, double))function)(a, b))
MAP(map_float, float, ((float (*)(float, float))function)(a, b))
MAP(map_sse_double, double, ((double(__vectorcall *)(double, double))function)(a, b))
MAP(map_sse_float, float, ((float(__vectorcall *)(float, float))function)(a, b))
MAP(map_x87_1, double, call_x87(function, 1, a, b))
MAP(map_x87_2, double, call_x87(function, 2, a, b))

EXPORT void allocate_each(void **blocks, int count, unsigned size) {
    for (int i = 0; i < count; i++) blocks[i] = malloc(size);
}

EXPORT void free_each(void **blocks, int count) {
    for (int i = 0; i < count; i++) free(blocks[i]);
}

EXPORT int comparisons;

EXPORT int by_first_word(const int *a, const int *b) {
    comparisons++;
    return (*a > *b) - (*a < *b);
}

/* Initializers, which leave their order in `digits`. */
EXPORT int digits;
EXPORT int one(void) { return digits = digits * 10 + 1, 0; }
EXPORT int two(void) { return digits = digits * 10 + 2, 0; }
EXPORT int three_fails(void) { return digits = digits * 10 + 3, 33; }

static int count_unwinding(void) { return digits++, 1; }

static __declspec(noinline) void descend(int *buffer, int depth, int value) {
    volatile int kept = depth;
    void *volatile link[2] = {0, count_unwinding}, *outer;
    __asm__ volatile("movl %%fs:0, %0" : "=r"(outer));
    link[0] = outer;
    __asm__ volatile("movl %0, %%fs:0" : : "r"(link) : "ebx", "esi", "edi");
    if (depth) descend(buffer, depth - 1, value);
    longjmp(buffer, value + kept);
}

EXPORT int jump_back(int value) {
    int buffer[16];
    int result = save_place(buffer, 0);
    if (!result) descend(buffer, 5, value);
    return result;
}
