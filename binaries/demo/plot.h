// A building's own coordinates: u runs across its front, v out of its door, and w up from its
// floor.
#pragma once
#include "life.h"

struct Plot {
    Canvas& canvas;
    int x, y, z;
    int turns = 0;  // Quarter turns from facing +y.

    int x_of(int u, int v) const { return x + (turns & 1 ? -v : u) * (turns & 2 ? -1 : 1); }
    int y_of(int u, int v) const { return y + (turns & 1 ? u : v) * (turns & 2 ? -1 : 1); }

    // All ranges include both ends.
    void pillar(int u, int v, int low, int high, Block block) const {
        canvas.fill(x_of(u, v), y_of(u, v), z + low, z + high, block);
    }
    void put(int u, int v, int w, Block block) const { pillar(u, v, w, w, block); }
    void pave(int u, int v, Block block) const { canvas.pave(x_of(u, v), y_of(u, v), block); }

    void box(int half_u, int half_v, int low, int high, Block block) const {
        for (int v = -half_v; v <= half_v; v++)
            for (int u = -half_u; u <= half_u; u++) pillar(u, v, low, high, block);
    }

    void drum(int radius, int low, int high, Block block) const {
        for (int v = -radius; v <= radius; v++)
            for (int u = -radius; u <= radius; u++)
                if (u * u + v * v <= radius * (radius + 1)) pillar(u, v, low, high, block);
    }

    // Each narrower drum is `pitch` blocks higher.
    void cone(int radius, int low, int pitch, Block block) const {
        for (; radius >= 0; radius--, low += pitch) drum(radius, low, low + pitch - 1, block);
    }

    void add(int u, int v, int w, Furniture kind) const {
        add_furniture(canvas, x_of(u, v), y_of(u, v), z + w, kind, turns);
    }
    void add(int u, int v, int w, Creature kind) const {
        add_creature(canvas, x_of(u, v), y_of(u, v), z + w, kind);
    }
    void add(int u, int v, int w, ItemType kind) const {
        add_item(canvas, x_of(u, v), y_of(u, v), z + w, kind);
    }
};

constexpr Block EMPTY = block(AIR);
constexpr Block STONE = block(ROCK, 0xA29E98);
constexpr Block PLASTER = block(ROCK, 0xF0E6D0);
constexpr Block TIMBER = block(WOOD, 0x624228);
constexpr Block PLANKS = block(WOOD, 0xB08850);
constexpr Block GRAVEL = block(FIELD, 0xC4AC7C);
