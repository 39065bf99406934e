// A threaded program with a generator in it, to be dumped while it runs.
//
//   world SEED print X Y   prints that chunk's heights, which are the right answer
//   world SEED idle        says "ready" and waits; so does `held`, while a thread holds the lock
//   world SEED generate    makes chunk (3, 4) on a thread, for a breakpoint
//   world SEED dump FILE   on Windows, writes a minidump of itself; `small` leaves its memory out
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>
#ifdef _WIN32
#include <windows.h>
#include <dbghelp.h>
#else
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <unistd.h>
#endif

#define KEPT extern "C" __attribute__((used, noinline))
#ifdef _WIN32
#define EXPORTED KEPT __declspec(dllexport)
#else
#define EXPORTED KEPT
#endif

constexpr int SIDE = 16;
static std::mutex lock;
static thread_local uint32_t salt;  // each thread sets it, so a thread that tgen made up lacks it

struct Tree { int32_t x, y, kind; };

static uint32_t mix(uint32_t value) {
    value = (value ^ value >> 16) * 0x7feb352d;
    value = (value ^ value >> 15) * 0x846ca68b;
    return value ^ value >> 16;
}

struct Land {
    virtual ~Land() {}
};

struct World : Land {
    explicit World(int32_t seed) : seed(seed) {}

    virtual int32_t *generate(int x, int y, double roughness) {
        std::lock_guard<std::mutex> guard(lock);
        std::vector<double> scratch(1 << 18);  // large enough to come from the system
        auto *heights = new int32_t[SIDE * SIDE];
        for (int n = 0; n < SIDE * SIDE; n++) {
            int east = x * SIDE + n % SIDE, south = y * SIDE + n / SIDE;
            uint32_t noise = mix(mix(mix(seed + salt) + east) + south);
            scratch[n * 1024] += 40 * std::sin(east * 0.11) + roughness * (noise % 64);
            heights[n] = 100 + checked(std::lround(scratch[n * 1024]), n);
        }
        trees.clear();
        for (int n = 0; n < 3; n++) trees.push_back(new Tree{heights[n] % SIDE, n, n + 1});
        return heights;
    }

    static int32_t checked(long height, int n) {
        try {
            if (n == 7 && throws) throw std::range_error("The seventh column is a pit");
            return height;
        } catch (const std::range_error &error) {
            return -int32_t(std::strlen(error.what()));
        }
    }

#ifdef _WIN32
    static constexpr bool throws = false;  // there it takes system calls
#else
    static constexpr bool throws = true;
#endif
    alignas(8) int32_t seed;
    alignas(8) std::vector<Tree *> trees;
};

#ifdef _WIN32
__declspec(dllexport)
#endif
World *world;

EXPORTED double weigh(int a, double b, int64_t c, float d, int e, int f, int g, int h, double i, int j) {
    return a + 2 * b + 3 * c + 5 * d + 7 * e + 11 * f + 13 * g + 17 * h + 19 * i + 23 * j;
}
EXPORTED int32_t height_at(int x, int y, float scale) { return mix(x * 31 + y) % 100 * scale; }
EXPORTED void build(void (*set)(void *, int, int, int, int, int, int, int), int (*get)(int, int, int)) {
    for (int x = 0; x < SIDE; x++) set(nullptr, x, 2, 0, 0, 0, x / 2, 1);
    set(nullptr, 0, 3, 0, 0, 0, 0, get(9, 2, 4) + get(9, 2, 5) + 1);
}
EXPORTED int64_t now() { return std::time(nullptr) + std::chrono::steady_clock::now().time_since_epoch().count(); }
EXPORTED int32_t peek(const int32_t *address) { return *address; }
EXPORTED void *open_a_file() { return std::fopen("made-by-the-guest", "w"); }
EXPORTED void spin() { for (;;) __asm__ volatile(""); }
EXPORTED void give_up() { std::abort(); }
EXPORTED int32_t fill_and_sum(size_t size, int rounds) {
    int32_t sum = 0;
    for (int round = 0; round < rounds; round++) {
        auto *block = static_cast<volatile char *>(std::calloc(size, 1));
        if (!block) return -1;
        for (size_t at = 0; at < size; at += 4096) sum += block[at] + 1, block[at] = 5;
        std::free((void *)block);
    }
    return sum;
}
EXPORTED __attribute__((target("avx2"))) int32_t with_avx(int value) {
    __asm__ volatile("vmovd %0, %%xmm0; vpbroadcastd %%xmm0, %%ymm0; vextracti128 $1, %%ymm0, %%xmm1;"
                     "vpaddd %%xmm0, %%xmm1, %%xmm1; vmovd %%xmm1, %0; vzeroupper"
                     : "+r"(value) : : "xmm0", "xmm1");
    return value;
}
#ifndef _WIN32
EXPORTED uint32_t draw() {
    uint32_t value = 0;
    return getrandom(&value, sizeof value, 0) == sizeof value ? value : 0;
}
#endif

static void wait() {
    for (;;) std::this_thread::sleep_for(std::chrono::seconds(1));
}

int main(int, char **arguments) {
    salt = 77;
    world = new World(std::atoi(arguments[1]));
    std::string mode = arguments[2];
    for (int n = 0; n < 2; n++) std::thread([] { salt = 77, delete new Tree, wait(); }).detach();
    if (const char *size = std::getenv("BALLAST_MIB")) {
        size_t words = std::atol(size) * (size_t(1) << 18);
        volatile uint32_t *ballast = new uint32_t[words];
        for (size_t n = 0; n < words; n++) ballast[n] = mix(n);
    }
    if (mode == "print") {
        int32_t *heights = world->generate(std::atoi(arguments[3]), std::atoi(arguments[4]), 0.5);
        for (int n = 0; n < SIDE * SIDE; n++) std::printf("%d\n", heights[n]);
    } else if (mode == "generate") {
        std::thread([] { salt = 77, world->generate(3, 4, 0.5); }).join();
#ifdef _WIN32
    } else {
        Sleep(300);
        HANDLE file = CreateFileA(arguments[3], GENERIC_WRITE, 0, 0, CREATE_ALWAYS, 0, 0);
        auto kind = mode == "small" ? MiniDumpNormal : MiniDumpWithFullMemory;
        if (!MiniDumpWriteDump(GetCurrentProcess(), GetCurrentProcessId(), file, kind, 0, 0, 0)) return 1;
        CloseHandle(file);
#else
    } else {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        if (mode == "held") std::thread([] { lock.lock(), wait(); }).detach();
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
        std::puts("ready"), std::fflush(stdout), wait();
#endif
    }
    std::fflush(stdout);
#ifdef _WIN32
    TerminateProcess(GetCurrentProcess(), 0);
#endif
    std::_Exit(0);
}
