#include "canvas.h"

Block Canvas::get(int x, int y, int z) const {
    const Column& here = column(x, y);
    if (z < here.bottom) return BEDROCK;
    Block found = z < here.bottom + here.count ? here.blocks[z - here.bottom] : block(AIR);
    return found == block(AIR) && z <= 0 ? block(WATER) : found;
}

bool Canvas::can_stand(int x, int y, int z) const {
    return is_solid(get(x, y, z - 1)) && type_of(get(x, y, z)) == AIR &&
           type_of(get(x, y, z + 1)) == AIR;
}

void Canvas::fill(int x, int y, int low, int high, Block block) {
    if (!contains(x, y) || high < low) return;
    Block* blocks = make_room(column(x, y), low, high);
    for (int i = 0; i <= high - low; i++) blocks[i] = block;
}

void Canvas::fill_air(int x, int y, int low, int high, Block block) {
    if (!contains(x, y)) return;
    low = greater(low, column(x, y).bottom);
    if (high < low) return;
    Block* blocks = make_room(column(x, y), low, high);
    for (int i = 0; i <= high - low; i++)
        if (type_of(blocks[i]) == AIR) blocks[i] = block;
}

void Canvas::pave(int x, int y, Block block) {
    if (contains(x, y) && can_stand(x, y, ground(x, y))) put(x, y, ground(x, y) - 1, block);
}

// Makes the column store `low` to `high`, and returns the block at `low`.
Block* Canvas::make_room(Column& column, int low, int high) {
    int below = greater(column.bottom - low, 0);
    int count = below + greater(column.count, high + 1 - column.bottom);
    if (below || count > column.capacity) {
        column.capacity = count + 4;
        Block* grown = allocate<Block>(column.capacity);
        for (int i = 0; i < below; i++) grown[i] = BEDROCK;
        memcpy(grown + below, column.blocks, column.count * sizeof(Block));
        free(column.blocks);
        column.blocks = grown;
        column.bottom -= below;
    }
    for (int i = below + column.count; i < count; i++) column.blocks[i] = block(AIR);
    column.count = count;
    return column.blocks + (low - column.bottom);
}
