/* A game that needs a terminal, and reads each chunk from a file that it keeps open. */
#define _FILE_OFFSET_BITS 64
#include <fcntl.h>
#include <unistd.h>

static int file;
static unsigned char cells[16];

__attribute__((noinline)) unsigned char *generate(int x) {
    read(file, cells, 4); /* from where the start left off */
    lseek(file, 100 * x, SEEK_CUR);
    read(file, cells + 4, 4);
    pread(file, cells + 8, 4, 5000 + x);
    lseek(file, -3, SEEK_END);
    cells[15] = read(file, cells + 12, 100);
    return cells;
}

int main(int count, char **arguments) {
    file = open(arguments[1], O_RDONLY);
    return isatty(0) && lseek(file, 7, SEEK_SET) == 7 ? *generate(count) : 1;
}
