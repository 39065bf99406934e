// Plain arithmetic, which -mavx turns into instructions with three operands.
static double cells[1], from_boot;

__attribute__((noipa)) static double ridge(double a, double b) { return (a - b) * (a + b) + a / b; }

__declspec(dllexport) void setup(void) { from_boot = ridge(7, 4); }
__declspec(dllexport) double *booted(int x, int y) { return cells[0] = from_boot, cells; }
__declspec(dllexport) double *terrain(int x, int y) { return cells[0] = ridge(x, y + 1), cells; }

// MinGW links an fmod of its own, which is a loop round fprem.
__declspec(dllexport) double *wrapped(int x, int y) {
    volatile double period = 0.1;
    return cells[0] = __builtin_fmod(x * 256, period) * 1000, cells;
}
