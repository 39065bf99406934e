/* The floors of a castle: halls in a linked list, each with a grid, things and torches of its own.
 * tests/levels/castle.py works the same out in Python. */

void *calloc(unsigned count, unsigned size);

enum { ROCK, FLOOR, WELL, PASSAGE, HALL_PITCH = 12 };

struct Thing {
    const char *name;
    short x, y; /* from its hall's corner */
    struct Thing *next;
};

struct Hall {
    int x, y, width, height; /* x and y count from the castle's gate, not the floor's corner */
    unsigned short *cells;
    struct Thing *things;
    struct Hall *next;
    int torch_count;
    struct {
        unsigned char x, y;
    } torches[2];
};

struct Stairs {
    int to, x, y;
    struct Stairs *next;
};

struct Square {
    unsigned short other;
    unsigned char light, packed; /* the kind is in bits 3 to 5 */
};

struct Floor {
    int number, width, height;
    unsigned char *tiles;
    struct Hall *halls;
    struct Stairs *stairs;
    struct Square *squares; /* column after column */
    int left, top;
};

static unsigned roll(unsigned seed, int number, int which, unsigned sides) {
    return ((seed + 977 * number + 131 * which) * 0x9E3779B1u >> 16) % sides;
}

static void put(struct Floor *floor, int x, int y, int kind) {
    floor->tiles[y * floor->width + x] = kind;
    floor->squares[x * floor->height + y] = (struct Square){0xFFFF, x + y, kind << 3 | 0xC7};
}

static void add_hall(struct Floor *floor, unsigned seed, int n) {
    static const char *const names[] = {"chest", "iron key", "<b>shrine</b>"};
    struct Hall *hall = calloc(1, sizeof *hall);
    int x = 1 + HALL_PITCH * n, y = 1 + roll(seed, floor->number, 10 + n, 4);
    int width = 5 + roll(seed, floor->number, 20 + n, 5), height = 5 + n % 3;
    *hall = (struct Hall){floor->left + x, floor->top + y, width, height};
    hall->cells = calloc(width * height, 2);
    for (int j = 0; j < height; j++)
        for (int i = 0; i < width; i++) {
            int is_well = i == 3 && j == 2 && roll(seed, floor->number, 30 + n, 2);
            put(floor, x + i, y + j, hall->cells[j * width + i] = is_well ? WELL : FLOOR);
        }
    for (int k = roll(seed, floor->number, 40 + n, 3); k--;) {
        struct Thing *thing = calloc(1, sizeof *thing);
        *thing = (struct Thing){names[(n + k) % 3], 4 - 2 * k, 4, hall->things};
        hall->things = thing;
    }
    hall->torch_count = n % 3;
    hall->torches[1].x = width - 1;
    hall->next = floor->halls;
    floor->halls = hall;
}

__declspec(dllexport) struct Floor *make_floor(unsigned seed, int number) {
    struct Floor *floor = calloc(1, sizeof *floor);
    int halls = 2 + number;
    *floor = (struct Floor){number, HALL_PITCH * halls + roll(seed, number, 0, 5),
                            13 + roll(seed, number, 1, 6), .left = 1000 * number, .top = -500};
    floor->tiles = calloc(floor->width, floor->height);
    floor->squares = calloc(floor->width * floor->height, sizeof(struct Square));
    for (int x = 1; x < HALL_PITCH * (halls - 1) + 2; x++) put(floor, x, 4, PASSAGE);
    for (int n = 0; n < halls; n++) add_hall(floor, seed, n);
    for (int k = 0; k < 2; k++) {
        struct Stairs *stairs = calloc(1, sizeof *stairs);
        *stairs = (struct Stairs){number - 1 + 2 * k, 1 + k * HALL_PITCH * (halls - 1), 5, floor->stairs};
        floor->stairs = stairs;
    }
    return floor;
}
