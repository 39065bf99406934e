// A 32-bit Linux program around a guest's source. For each request on standard input it boots
// afresh, times one chunk, and answers on standard output.
#include <stddef.h>

#include "guest.h"

using Initializer = void (*)();

extern "C" {
void* memset(void* to, int byte, size_t size);
void tgen_start(char* heap, size_t size);
extern char __bss_start[], _end[];
extern Initializer __init_array_start[], __init_array_end[];

// The runtime's ways to give up.
void tgen_heap_exhausted() { __builtin_trap(); }
void tgen_invalid_free() { __builtin_trap(); }
void tgen_invalid_argument() { __builtin_trap(); }
}

namespace {

enum SystemCall { EXIT = 1, READ = 3, WRITE = 4, BRK = 45, CLOCK_GETTIME = 265 };
constexpr int MONOTONIC = 1;
constexpr size_t HEAP_BYTES = 64 << 20;

size_t system_call(SystemCall number, size_t first, const void* second = nullptr,
                   size_t third = 0) {
    size_t result;
    asm volatile("int $0x80"
                 : "=a"(result)
                 : "a"(number), "b"(first), "c"(second), "d"(third)
                 : "memory");
    return result;
}

double now() {
    struct {
        int32_t seconds, nanoseconds;
    } time;
    system_call(CLOCK_GETTIME, MONOTONIC, &time);
    return time.seconds + time.nanoseconds * 1e-9;
}

}  // namespace

extern "C" [[gnu::force_align_arg_pointer]] void _start() {
    size_t heap = (system_call(BRK, 0) + 4095) & -4096;
    system_call(BRK, heap + HEAP_BYTES);

    struct {
        uint32_t seed, x, y;
    } request;
    while (system_call(READ, 0, &request, sizeof request) == sizeof request) {
        memset(__bss_start, 0, _end - __bss_start);
        tgen_start(reinterpret_cast<char*>(heap), HEAP_BYTES);
        for (Initializer* next = __init_array_start; next != __init_array_end; next++) (*next)();
        boot(request.seed);

        double start = now();
        const void* chunk = generate(request.x, request.y);
        struct {
            double seconds;
            uint32_t checksum;
        } answer = {now() - start, checksum(chunk)};
        system_call(WRITE, 1, &answer, sizeof answer);
    }
    system_call(EXIT, 0);
}
