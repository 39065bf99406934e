// The shape of each kind of plant.
#pragma once
#include "canvas.h"
#include "noise.h"

constexpr Colour BARK = 0x6E4E30;
constexpr int COMPASS[][2] = {{4, 0}, {3, 3}, {0, 4}, {-3, 3}, {-4, 0}, {-3, -3}, {0, -4}, {3, -3}};

// Draws around its own foot, at most 12 blocks out.
struct Plant {
    Canvas& canvas;
    Dice& dice;
    int x, y, z;

    void wood(int dx, int dy, int low, int high, Colour colour = BARK) {
        canvas.fill(x + dx, y + dy, z + low, z + high, block(WOOD, colour));
    }

    void leaves(int dx, int dy, int low, int high, Colour colour) {
        canvas.fill_air(x + dx, y + dy, z + low, z + high, block(LEAVES, colour));
    }

    void trunk(int width, int height, Colour colour = BARK) {
        for (int dy = 0; dy < width; dy++) {
            for (int dx = 0; dx < width; dx++) {
                canvas.fill_air(x + dx, y + dy, z - 4, z - 1, block(WOOD, colour));
                wood(dx, dy, 0, height, colour);
            }
        }
    }

    // Rises from the trunk to (dx, dy, dz).
    void branch(int dx, int dy, int dz) {
        int length = greater(magnitude(dx), magnitude(dy));
        for (int i = 1; i <= length; i++)
            wood(dx * i / length, dy * i / length, dz - length + i - 1, dz - length + i);
    }

    // A dome with a flatter underside.
    void crown(int dx, int dy, int dz, int radius, int height, Colour colour) {
        int full = radius * (radius + 1);
        for (int j = -radius; j <= radius; j++) {
            for (int i = -radius; i <= radius; i++) {
                int room = full - i * i - j * j;
                if (room <= 0) continue;
                int rise = square_root(room * height * (height + 1) / full);
                leaves(dx + i, dy + j, dz - rise * 2 / 3, dz + rise, colour);
            }
        }
    }

    void broadleaf(int radius, int height, Colour colour) {
        trunk(radius > 4 ? 2 : 1, height);
        crown(0, 0, height + 1, radius, radius - 1, tone(colour, 1));
        for (int i = 0, turn = dice.below(8); i < 3; i++, turn += 3) {
            auto [east, south] = pick(COMPASS, turn);
            int dx = east * radius / 4, dy = south * radius / 4, dz = height - dice.between(1, 2);
            branch(dx * 3 / 4, dy * 3 / 4, dz - 1);
            crown(dx, dy, dz, radius - 1, radius / 2, colour);
        }
    }

    void birch() {
        int height = dice.between(9, 12);
        trunk(1, height, 0xE4E0D4);
        crown(0, 0, height, 3, 6, tone(0x84B444, dice.between(-1, 1)));
    }

    void pine(bool is_snowy) {
        int radius = dice.between(3, 5), top = 4 * radius + 2;
        Colour colour = tone(0x2E6A48, dice.between(-1, 1));
        trunk(1, top - 4, 0x58402C);
        for (int low = 3; radius > 0; radius--, low += 4) {
            for (int j = -radius; j <= radius; j++) {
                for (int i = -radius; i <= radius; i++) {
                    int inward = radius - square_root(i * i + j * j + radius / 2);
                    if (inward < 0) continue;
                    int high = low + lesser(inward * 3 / 2 + (radius == 1) * 2 * inward, 3);
                    leaves(i, j, low, high, is_snowy && inward ? 0xDCE8EC : colour);
                }
            }
        }
    }

    void palm() {
        constexpr Colour FROND = 0x4CA43C, STEM = 0x9C7C50;
        int height = dice.between(8, 12), dx = 0, dy = 0;
        auto [east, south] = pick(COMPASS, 2 * dice.below(4));
        trunk(1, 4, STEM);
        for (int dz = 4; dz < height; dz += 3) {
            dx += east / 4, dy += south / 4;
            wood(dx, dy, dz, lesser(dz + 3, height), STEM);
        }
        crown(dx, dy, height + 1, 2, 1, FROND);
        constexpr int ARCH[] = {0, 1, 2, 2, 1, -1};
        for (auto [u, v] : COMPASS) {
            for (int i = 1; i < 6; i++) {
                int low = height + lesser(ARCH[i - 1], ARCH[i]);
                int high = height + greater(ARCH[i - 1], ARCH[i]);
                leaves(dx + u * (i + 1) / 4, dy + v * (i + 1) / 4, low, high, FROND);
            }
        }
    }

    void acacia() {
        int height = dice.between(8, 11), turn = dice.below(8);
        trunk(1, height - 3);
        for (int i = 0; i < 2; i++) {
            auto [dx, dy] = pick(COMPASS, turn + 4 * i);
            branch(dx, dy, height - 2 * i);
            crown(dx, dy, height - 2 * i + 1, 5 - i, 1, tone(0x7C983C, -i));
        }
    }

    void cactus() {
        constexpr Colour GREEN = 0x54944C;
        int height = dice.between(4, 7);
        auto [east, south] = pick(COMPASS, 2 * dice.below(2));
        trunk(1, height, GREEN);
        for (int side = -1; side <= 1; side += 2) {
            int elbow = dice.between(2, height - 2);
            wood(side * east / 4, side * south / 4, elbow, elbow, GREEN);
            wood(side * east / 2, side * south / 2, elbow, elbow + 2, GREEN);
        }
    }

    void bush(Colour colour) {
        trunk(1, 0);
        crown(0, 0, 0, 2, dice.between(1, 2), colour);
    }
};
