/* The C runtime's files and scanf. data/World.ini and data/big.bin are given. */
#include <direct.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "show.h"

/* MinGW's headers would send these to its own copies. */
#define FROM_DLL(name) ((int (*)())(void *)GetProcAddress(GetModuleHandleA("msvcrt"), name))

static char line[200];

static void names(void) {
    const char *each[] = {"data/World.ini", "DATA\\world.INI", "./data/../data//World.ini",
                          "data/World.ini.", "World.ini", "data/other.ini", "none/World.ini",
                          "data", "data/W*.ini", ""};
    for (unsigned at = 0; at < sizeof each / sizeof *each; at++) {
        FILE *file = fopen(each[at], "r");
        printf("%s: %s\n", each[at], file ? "opens" : "does not open");
        if (file) fclose(file);
    }
    FAILS_IN_C(fopen("missing", "r"));
    TEXT_OF(strerror(errno));
    SHOW(_access("data", 0)), SHOW(_waccess(L"Data/Big.bin", 4)), FAILS_IN_C(_access("none", 0));
}

static void reading(const char *mode) {
    FILE *file = fopen("data/World.ini", mode);
    while (fgets(line, 16, file)) show_bytes(line, strlen(line));
    SHOW(!!feof(file)), SHOW(!!ferror(file));
    rewind(file);
    SHOW(!!feof(file)), SHOW(fgetc(file)), SHOW(ungetc('!', file));
    SHOW(getc(file)), SHOW(fread(line, 5, 2, file));
    fpos_t place;
    if (mode[1] == 'b') { /* Wine miscounts in a text whose lines end in two ways */
        SHOW(ungetc('?', file)), SHOW(ftell(file)), SHOW(fgetc(file)), SHOW(fgetpos(file, &place));
        SHOW(fgetc(file)), SHOW(fsetpos(file, &place)), SHOW(fgetc(file));
    }
    SHOW(fseek(file, -3, SEEK_END)), SHOW(ftell(file)), SHOW(fseek(file, -999, SEEK_SET));
    SHOW(fputc('x', file)), SHOW(!!ferror(file));
    clearerr(file);
    SHOW(!!ferror(file)), SHOW(fclose(file));
}

/* Pieces of every size, across the runtime's blocks. */
static void large_file(void) {
    static unsigned char piece[70000];
    FILE *file = _wfopen(L"data/big.bin", L"rb"), *copy = fopen("copy.bin", "w+b");
    for (int pass = 0; pass < 2; pass++) {
        unsigned sum = 0, total = 0;
        for (size_t size = 1, got; (got = fread(piece, 1, size, file)); size = size * 7 % 69997) {
            for (size_t at = 0; at < got; at++) sum = sum * 31 + piece[at];
            if (!pass) fwrite(piece, 1, got, copy);
            total += got;
        }
        SHOW(total), SHOW(sum);
        rewind(file = copy);
    }
    SHOW(_fseeki64(copy, 300000, SEEK_SET)), SHOW(putc(7, copy)), SHOW(fflush(copy));
    SHOW(_filelength(_fileno(copy))), SHOW(fseek(copy, -2, SEEK_CUR));
    SHOW(fgetc(copy)), SHOW(fgetc(copy)), SHOW(fgetc(copy)), SHOW(fclose(copy));
}

static void dump(const char *name) {
    int file = _open(name, _O_RDONLY | _O_BINARY);
    show_bytes(line, _read(file, line, sizeof line));
    _close(file);
}

static void writing(void) {
    SHOW(_mkdir("saves")), FAILS_IN_C(_mkdir("Saves"));
    FILE *file = fopen("saves/a.txt", "w");
    SHOW(FROM_DLL("fprintf")(file, "%d\n%s\n", 12, "ab")), SHOW(fputs("c\n", file) >= 0);
    FAILS_IN_C(remove("saves/a.txt"));
    file = freopen("saves/A.TXT", "ab+", file);
    fseek(file, 0, SEEK_SET), fputs("d\n\x1a" "e", file), fclose(file);
    dump("saves/a.txt");
    file = _fdopen(_open("saves/a.txt", _O_RDONLY), "r");
    show_bytes(line, fread(line, 1, sizeof line, file));
    fclose(file);
    SHOW(rename("saves/a.txt", "saves/b.txt")), FAILS_IN_C(_rmdir("saves"));
    SHOW(_chdir("saves"));
    TEXT_OF(strrchr(_getcwd(line, sizeof line), '\\'));
    FAILS_IN_C(_open("b.txt", _O_CREAT | _O_EXCL | _O_WRONLY, 0600));
    int number = _wopen(L"b.txt", _O_RDWR | _O_TRUNC);
    SHOW(_setmode(number, _O_BINARY)), SHOW(_write(number, "1\n2", 3)), SHOW(_tell(number));
    SHOW(_lseek(number, 1, SEEK_SET)), SHOW(_lseeki64(number, 1, SEEK_CUR)), SHOW(_telli64(number));
    SHOW(_filelengthi64(number)), SHOW(_isatty(number));
    SHOW(GetFileSize((HANDLE)_get_osfhandle(number), NULL));
    SHOW(_close(number));
    SHOW(_chdir("..")), SHOW(_unlink("saves/b.txt")), SHOW(_rmdir("saves"));

    file = _fsopen("data/World.ini", "r+b", 0x40);
    fputs("changed", file), fclose(file);
    dump("data/World.ini");
}

#define STATUS(function, type, what)                                            \
    do {                                                                        \
        struct type facts;                                                      \
        SHOW(FROM_DLL(function)(what, &facts));                                 \
        SHOW(facts.st_size), SHOW(facts.st_mode & _S_IFMT), SHOW(facts.st_nlink); \
    } while (0)

static void status(void) {
    int file = _sopen("data/big.bin", _O_RDONLY, 0x40);
    STATUS("_stat", _stat32, "data/big.bin");
    STATUS("_stati64", _stat32i64, "data");
    STATUS("_stat64", _stat64, "data/big.bin");
    STATUS("_wstat", _stat32, L"data/big.bin");
    STATUS("_wstati64", _stat32i64, L"data/big.bin");
    STATUS("_wstat64", _stat64, L"data/big.bin");
    STATUS("_fstat", _stat32, file);
    STATUS("_fstati64", _stat32i64, file);
    STATUS("_fstat64", _stat64, file);
}

static void scanning(void) {
    const char *cases[][2] = {
        {"12 -7 +3", "%d%d%d"},        {"0x1F 017 9", "%i %i %i"},   {"ff 17 -1", "%x %o %u"},
        {"123456", "%2d%3d%d"},        {"1,2;3", "%d,%d,%d"},        {"7 8", "%*d %d"},
        {"70000 300", "%hd %ld"},      {"-9000000000", "%I64d"},     {"1.5 -2e3 .25", "%f %lf %g"},
        {"sea = 63 rest", "%s = %d"},  {"ab cd", "%c%2c%c"},         {"key=a b;c", "%[^=]=%[a-b ]"},
        {"]-x", "%[]-]%s"},            {"50% 3", "%d%% %d"},         {"  42 x", "%d%n"},
        {"abcdef", "%3s%2s"},          {"ab cd", "%ls %S"},          {"", "%d"},
        {"x", "%d"},                   {"5", "%d %d"},               {"0.1", "%lf"},
    };
    for (unsigned at = 0; at < sizeof cases / sizeof *cases; at++) {
        char to[3][12] = {0};
        int count = FROM_DLL("sscanf")(cases[at][0], cases[at][1], to[0], to[1], to[2]);
        printf("%s as %s: %d ", cases[at][0], cases[at][1], count);
        show_bytes(to, sizeof to);
    }
    int number = 0;
    double real = 0;
    SHOW(FROM_DLL("_snscanf")("12345", 3, "%d", &number)), SHOW(number);
    SHOW(FROM_DLL("sscanf_s")("hill 4", "%s %d", line, 5, &number)), TEXT_OF(line);
    SHOW(FROM_DLL("sscanf_s")("hill 4", "%s %d", line, 4, &number)), TEXT_OF(line);
    FILE *file = fopen("data/World.ini", "r");
    SHOW(FROM_DLL("fscanf")(file, "%*[^\n] [%[^]]] sea = %d", line, &number));
    TEXT_OF(line), SHOW(number);
    SHOW(FROM_DLL("fscanf_s")(file, " %[a-z]=%lf", line, 9, &real)), SHOW(real * 1000);
    SHOW(fscanf(file, "%s", line)), TEXT_OF(line); /* MinGW's own, over getc and ungetc */
    fclose(file);
    SHOW(FROM_DLL("scanf")("%d", &number)), SHOW(getchar());
}

static void formatting(void) {
    FROM_DLL("sprintf")(line, "%hS|%hs|%S|%C|%hC|%lc|%3.1S", "a", "b", L"c", L'd', 'e', L'f', L"gh");
    TEXT_OF(line);
    wchar_t wide[40] = {0};
    SHOW(FROM_DLL("_snwprintf")(wide, 40, L"%s|%S|%hs|%c|%C|%d\x4e16", L"\x754c", "b", "c", 0x3b1, 'e', 5));
    show_bytes(wide, 30);
    long double third = 1;
    printf("%.19Lf %g\n", third / 3, 1e100);
}

EXPORT int main(void) {
    names();
    reading("r"), reading("rb");
    large_file();
    status();
    scanning();
    formatting();
    writing();
    return 0;
}
