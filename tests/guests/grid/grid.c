/* A quick grid generator for tests. It changes globals, the heap and the state of rand with
 * every chunk, so anything that a restore misses shows in the next one. */

#define EXPORT __declspec(dllexport)

void *malloc(unsigned size);
void abort(void);
int rand(void);
void srand(unsigned seed);

int _fltused;

enum { FAULTING_SEED = 666, SIDE = 16 };
enum { NULL_WRITE = 65001, HANG, ABORT, SLOW, BAD_POINTER };

struct World {
    unsigned seed;
    int chunks_made;
};

static int calls;
static volatile int sink;
static int *volatile nowhere;

EXPORT struct World *start(unsigned seed) {
    if (seed == FAULTING_SEED) *nowhere = 1;
    srand(seed);
    struct World *world = malloc(sizeof *world);
    world->seed = seed;
    world->chunks_made = 0;
    return world;
}

static void misbehave(int x, int y) {
    if (x == NULL_WRITE) *nowhere = 1;
    while (x == HANG) sink++;
    if (x == ABORT) abort();
    for (int turn = 0; x == SLOW && turn < y; turn++)
        for (int i = 0; i < 1000000; i++) sink++;
}

EXPORT int *grid(struct World *world, int x, int y) {
    misbehave(x, y);
    if (x == BAD_POINTER) return (int *)16;
    int *heights = malloc(SIDE * SIDE * sizeof *heights);
    int history = 100 * calls++ + 1000 * world->chunks_made++;
    for (int i = 0; i < SIDE * SIDE; i++)
        heights[i] = history + rand() % 8 + (x * 7u + y * 13u + i) % 61;
    /* So that no two chunks are alike. */
    heights[0] = x & 255, heights[1] = x >> 8 & 255, heights[2] = y & 255, heights[3] = y >> 8 & 255;
    return heights;
}

/* A triangle wave from 0 up to `half` and back. */
static int wave(unsigned at, int half) {
    int phase = at & (2 * half - 1);
    return phase < half ? phase : 2 * half - phase;
}

/* Hills and seas that depend on the world position alone, so chunks join without a seam. */
EXPORT float *hills(struct World *world, int x, int y, int side) {
    misbehave(x, y);
    float *heights = malloc(side * side * sizeof *heights);
    for (int j = 0; j < side; j++)
        for (int i = 0; i < side; i++) {
            unsigned u = x * (unsigned)side + i + world->seed, v = y * (unsigned)side + j;
            int eighths = wave(u, 512) + wave(v + u / 2, 256) + 2 * wave(u - v, 64) +
                          3 * wave(v + wave(u, 32), 32);
            heights[j * side + i] = (eighths - 300) * 0.125f;
        }
    return heights;
}
