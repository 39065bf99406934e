#pragma once

constexpr int SIDE = 256;

// SIDE × SIDE heights, x fastest. The work grows in step with `layers`.
extern "C" const double* terrain(unsigned seed, int x, int y, int layers);
