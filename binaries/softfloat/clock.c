// A clock and random numbers that follow from a count of their reads, so that runs repeat.
#include "number.h"

u64 EXPORT(time_stamp)(u32 reads) { return (u64)reads << 20; }

u32 EXPORT(random)(u32 reads) {
    u32 spread = reads * 0x9e3779b9;
    return spread ^ spread >> 15;
}
