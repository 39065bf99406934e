// What main.cpp needs of a guest.
#pragma once
#include <stdint.h>

void boot(uint32_t seed);
const void* generate(int x, int y);
// The sum of the chunk's 32-bit words: its blocks, or a grid's values.
uint32_t checksum(const void* chunk);
