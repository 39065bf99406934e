#include "trees.h"

#include "ground.h"

void plant_trees(const Survey& survey, Canvas& canvas) {
    for (int j = canvas.y0 - 8; j < canvas.y0 + ZONE_SIDE + 8; j += 8)
        for (int i = canvas.x0 - 8; i < canvas.x0 + ZONE_SIDE + 8; i += 8) {
            Dice dice(i, j, TREES);
            int x = i + dice.below(8), y = j + dice.below(8);
            Land land = survey.land(x, y);
            if (land.ground() < 4 || survey.slope(x, y) > CLIFF || !dice.chance(land.woods / 2)) continue;
            int z = land.ground() + dice.between(7, 11);
            canvas.fill(x, y, land.ground(), z, block(WOOD, 0x6A4A2C));
            for (int dy = -4; dy <= 4; dy++)
                for (int dx = -4; dx <= 4; dx++)
                    if (int room = 20 - dx * dx - dy * dy; room > 0)
                        canvas.fill_air(x + dx, y + dy, z - square_root(room) / 2, z + square_root(room), block(LEAVES, 0x3C8434));
        }
}
