/* Preloaded into the real NetHack. It stands in for /dev/urandom, the clock and the keyboard, sends
 * the hero to a level, and writes that level out when mklev has made it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <time.h>

enum { PROGRAM_HEADERS = 0x40, HERO_LEVEL = 0x2B87CA, DOOM_LEVELS = 0x2C79ED, WIZARD = 0x2B92C9 };
enum { TILES = 0x2B9560, STANDING = 0x2BFE60, MONSTERS = 0x2C32F0, ROOMS = 0x2C3340 };
/* The game seeds two generators at its start, and both again before and after each level. */
enum { AT_START = 1, BEFORE_LEVEL = 3, AFTER_LEVEL = 5 };

struct Monster {
    struct Monster *next;
    char **species;
    char other[12], x, y;
};

static unsigned long number(const char *name) { return strtoul(getenv(name), 0, 10); }

static char *game(long address) { return (char *)getauxval(AT_PHDR) - PROGRAM_HEADERS + address; }

static void send_hero(void) {
    int dungeon = number("BRANCH"), depth = number("DEPTH"), doom = *game(DOOM_LEVELS);
    int is_in_hell = dungeon == 0 && depth > doom;
    game(HERO_LEVEL)[0] = dungeon + is_in_hell;
    game(HERO_LEVEL)[1] = depth - is_in_hell * doom;
}

static void write_level(void) {
    FILE *file = fopen("level", "w");
    fwrite(game(TILES), 8, 80 * 21, file);
    fwrite(game(ROOMS), 216, 82, file);
    struct Monster *(*standing)[21] = (void *)game(STANDING);
    for (struct Monster *each = *(struct Monster **)game(MONSTERS); each; each = each->next)
        if (standing[each->x][each->y] == each)
            fprintf(file, "%d,%d,%s\n", each->x, each->y, *each->species);
    fclose(file);
    *game(WIZARD) = 1; /* so that ^F draws the whole map */
}

FILE *fopen(const char *path, const char *mode) {
    static unsigned long reads, seed;
    if (strcmp(path, "/dev/urandom"))
        return ((FILE * (*)(const char *, const char *)) dlsym(RTLD_NEXT, "fopen"))(path, mode);
    seed = number(++reads == AT_START ? "GAME_SEED" : "LEVEL_SEED");
    if (reads == BEFORE_LEVEL) send_hero();
    if (reads == AFTER_LEVEL) write_level();
    return fmemopen(&seed, sizeof seed, "r");
}

time_t time(time_t *to) { return to ? *to = number("NOW") : number("NOW"); }

int isatty(int descriptor) { return 1; }

int getc(FILE *file) {
    static const char *keys = "\033\033\033\033\006\033\033";
    if (file != stdin) return fgetc(file);
    if (*keys) return *keys++;
    fflush(stdout);
    _Exit(0);
}
