/* A small game whose generator has no telling name once it is stripped. */
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noipa))

static unsigned state;
int hill_height;
short cells[48][64];

APART static unsigned next(void) { return (state = state * 1664525 + 1013904223) >> 16; }
APART static void scatter(int row) { for (int i = 0; i < 64; i++) cells[row][i] += next() % 2; }
APART static void heap_up(int row) { for (int i = 0; i < 64; i++) cells[row][i] += (row + i) * hill_height; }
APART static void smooth(int row) { cells[row][next() % 64] -= 1; }
void (*passes[])(int) = {heap_up, scatter, smooth};

APART void load_settings(void) { hill_height = 3; }
APART int roll_damage(int armour) { printf("You hit for %d.\n", armour); return next() % 6; }

APART void *make(int x, int y, int seed) {
    if (x < 0) puts("cannot generate terrain here");
    state = seed + 31 * x + 57 * y;
    for (volatile int pass = 0; pass < 3; pass++)
        for (int row = 0; row < 48; row++) passes[pass](row);
    return cells;
}

int main(int count, char **words) {
    printf("Welcome, %s.\n", words[0]);
    load_settings();
    make(count, 2, 3);
    return roll_damage(count) + roll_damage(7);
}
