/* A dense voxel generator for tests: hills, lakes, tunnels, lava, trees and huts. It gives its world
 * in any axis order, block by block through callbacks, or as heights, biomes and records.
 * tests/layouts/world.py works out the same world in NumPy. */

#define EXPORT __declspec(dllexport)

int _fltused;

enum { AIR, STONE, GRASS, SAND = 4, BEDROCK = 7, WATER, LAVA = 10, WOOD = 17, LEAVES, ORE = 99, PLANKS = 120 };
enum { LAKE_LEVEL = 15, HEIGHT = 64 };
enum { SEA, SHORE, MEADOW, HILLS };

static int seed;

EXPORT void start(int chosen) { seed = chosen & 1023; }

/* A triangle wave from 0 up to `half` and back. */
static int wave(int at, int half) {
    int phase = at & (2 * half - 1);
    return phase < half ? phase : 2 * half - phase;
}

static int ground(int x, int y) {
    x += seed;
    return 5 + (wave(x, 64) + wave(y + (x >> 1), 32) + 2 * wave(x - y, 16) + wave(y, 128) / 2) / 4;
}

static int has_tree(int x, int y) { return (x & 15) == 0 && (y & 15) == 9 && ground(x, y) > 20; }

static int block(int x, int y, int z) {
    int top = ground(x, y);
    if (z == 0) return BEDROCK;
    if (z < top - 1) {
        if ((y & 63) < 3 && z >= 3 && z < 6 && top > 12) return z == 3 ? LAVA : AIR;
        return (x * 7 + y * 3 + z * 5 & 31) == 0 ? ORE : STONE;
    }
    if (z < top) return top <= LAKE_LEVEL + 2 ? SAND : GRASS;
    if (z <= LAKE_LEVEL) return (x & 127) < 8 ? LAVA : WATER;
    if ((x & 63) >= 36 && (x & 63) < 41 && (y & 63) >= 32 && (y & 63) < 36 && z < top + 3) return PLANKS;

    int tree_x = x + 2 & ~15, tree_y = (y & ~15) + 9, foot = ground(tree_x, tree_y);
    if (!has_tree(tree_x, tree_y) || x - tree_x > 2 || y < tree_y - 2 || y > tree_y + 2) return AIR;
    if (x == tree_x && y == tree_y && z < foot + 6) return WOOD;
    return z >= foot + 5 && z < foot + 8 ? LEAVES : AIR;
}

/* Strides count ids of `width` bytes. */
EXPORT void fill(char *ids, int width, int x0, int y0, int side, int height,
                 int stride_x, int stride_y, int stride_z) {
    for (int z = 0; z < height; z++)
        for (int j = 0; j < side; j++)
            for (int i = 0; i < side; i++) {
                char *at = ids + width * (i * stride_x + j * stride_y + z * stride_z);
                int id = block(x0 + i, y0 + j, z);
                if (width == 1) *at = id;
                else if (width == 2) *(short *)at = id;
                else *(int *)at = id;
            }
}

/* ---- Callbacks. Each generator leaves out the air, and goes two columns past every side. */

#define EACH_BLOCK(hand_over)                                 \
    for (int x = x0 - 2; x < x0 + side + 2; x++)              \
        for (int y = y0 - 2; y < y0 + side + 2; y++)          \
            for (int z = 0, id; z < HEIGHT; z++)              \
                if ((id = block(x, y, z))) hand_over

EXPORT void emit(void (*set)(void *user, int x, int up, int y, int id), int x0, int y0, int side) {
    EACH_BLOCK(set(0, x, z, y, id));
}

/* It stops at a false result. */
EXPORT void emit_local(int(__stdcall *set)(int id, int i, int j, int z), int x0, int y0, int side) {
    EACH_BLOCK(if (!set(id, x - x0, y - y0, z)) return);
}

struct Position {
    int x, up, y;
};

struct Sink {
    void(__thiscall **methods)(struct Sink *, const struct Position *, int id);
};

EXPORT void emit_to_object(struct Sink *sink, int x0, int y0, int side) {
    EACH_BLOCK(sink->methods[0](sink, &(struct Position){x, z, y}, id));
}

/* The guest's own, which lead nowhere until a profile replaces them. */
static volatile int lost;
EXPORT __attribute__((noinline)) void __fastcall put(int x, int y, int z, int id) { lost = x + y + z + id; }
EXPORT __attribute__((noinline)) int peek(int x, int y, int z) { return lost + x + y + z; }

/* Makes every block one id too high, then reads it back to mend it. */
EXPORT void emit_and_mend(int x0, int y0, int side) {
    EACH_BLOCK((put(x, y, z, id + 1), put(x, y, z, peek(x, y, z) - 1)));
}

/* ---- Maps */

EXPORT void heights(float *out, int x0, int y0, int side, int row) {
    for (int j = 0; j < side; j++)
        for (int i = 0; i < side; i++) out[j * row + i] = ground(x0 + i, y0 + j) / 16.0f;
}

/* A cell is 4 columns a side. */
EXPORT void biomes(int *out, int x0, int y0, int cells) {
    for (int j = 0; j < cells; j++)
        for (int i = 0; i < cells; i++) {
            int top = ground(x0 + 4 * i, y0 + 4 * j);
            out[j * cells + i] = top <= LAKE_LEVEL ? SEA : top <= 20 ? SHORE : top < 36 ? MEADOW : HILLS;
        }
}

/* ---- Records */

struct Tree {
    float x, y;
    short z;
    unsigned char species, is_old;
    char name[8];
    unsigned short rings[2];
    unsigned long long serial;
};
_Static_assert(sizeof(struct Tree) == 32, "");

static struct Tree trees[256], *pointers[512];
static struct {
    struct Tree *begin, *end;
    int count;
    struct Tree **pointers;
} forest;

EXPORT void *plant(int x0, int y0, int side) {
    int count = 0;
    for (int y = y0; y < y0 + side; y++)
        for (int x = x0; x < x0 + side; x++)
            if (has_tree(x, y) && count < 256) {
                trees[count] = (struct Tree){
                    x + 0.5f, y + 0.5f, ground(x, y), x >> 4 & 3, y & 16, "<b>\xC3\x84\0x", {count, 7}, -1ull - count};
                pointers[2 * count] = &trees[count]; /* with an empty slot after each */
                count++;
            }
    forest.begin = trees, forest.end = trees + count, forest.count = count, forest.pointers = pointers;
    return &forest;
}
