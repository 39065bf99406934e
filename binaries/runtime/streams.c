/* stdio's FILE. It has no buffer of its own, since contents.c has one for all. */
#include "files.h"

enum { READS = 1, WRITES = 2, AT_END = 0x10, FAILED = 0x20, UPDATES = 0x80 };
enum { IS_OPEN = READS | WRITES | UPDATES };

FILE _iob[3] = {
    {.flags = READS, .descriptor = 0},
    {.flags = WRITES, .descriptor = 1},
    {.flags = WRITES, .descriptor = 2},
};
static FILE streams[MOST_DESCRIPTORS];

FILE *__iob_func(void) { return _iob; }
FILE *__acrt_iob_func(unsigned index) { return &_iob[index]; }

static FILE *checked(FILE *file) {
    bool is_ours = (uintptr_t)file - (uintptr_t)_iob < sizeof _iob ||
                   (uintptr_t)file - (uintptr_t)streams < sizeof streams;
    if (!is_ours) tgen_invalid_argument("stdio, in place of an open file,");
    return file;
}

int _fileno(FILE *file) { return checked(file)->descriptor; }

bool is_console(FILE *file) {
    File *behind = file_behind(_fileno(file));
    return behind && behind->node == CONSOLE && behind->writes;
}

/* The descriptor's flags for a mode such as "rb+", or -1. */
static int flags_for(const char *mode, size_t step) {
    if (!*mode || !strchr("rwa", *mode)) return errno = EINVAL, -1;
    int flags = *mode == 'r' ? 0 : O_WRONLY | O_CREAT | (*mode == 'w' ? O_TRUNC : O_APPEND);
    for (mode += step; *mode; mode += step) {
        if (*mode == '+') flags = (flags & ~O_WRONLY) | O_RDWR;
        if (*mode == 'b') flags |= O_BINARY;
        if (*mode == 't') flags |= O_TEXT;
        if (*mode == 'x') flags |= O_EXCL;
        if (*mode == ',') tgen_unsupported("a file opened in a Unicode text mode");
    }
    return flags;
}

static FILE *attach(FILE *file, int descriptor, int flags) {
    if (descriptor < 0) return NULL;
    if (!file) {
        for (file = streams; file->flags & IS_OPEN;)
            if (++file == streams + COUNT(streams)) tgen_too_many(COUNT(streams), "open files");
    }
    *file = (FILE){
        .flags = flags & O_RDWR ? UPDATES : flags & O_WRONLY ? WRITES : READS,
        .descriptor = descriptor,
    };
    return file;
}

static FILE *open_stream(FILE *file, Path path, const void *mode) {
    int flags = flags_for(mode, path.is_wide ? 2 : 1);
    return flags < 0 ? NULL : attach(file, open_descriptor(path, flags), flags);
}

FILE *fopen(const char *path, const char *mode) { return open_stream(NULL, NARROW(path), mode); }
FILE *_wfopen(const wchar_t *path, const void *mode) { return open_stream(NULL, WIDE(path), mode); }

int fopen_s(FILE **file, const char *path, const char *mode) {
    return (*file = fopen(path, mode)) ? 0 : errno;
}

int _wfopen_s(FILE **file, const wchar_t *path, const wchar_t *mode) {
    return (*file = _wfopen(path, mode)) ? 0 : errno;
}

FILE *_fdopen(int descriptor, const char *mode) {
    int flags = flags_for(mode, 1);
    return flags < 0 || !file_behind(descriptor) ? NULL : attach(NULL, descriptor, flags);
}

int fclose(FILE *file) {
    if (!file) return errno = EINVAL, EOF;
    int descriptor = _fileno(file);
    *file = (FILE){.descriptor = -1};
    return _close(descriptor);
}

FILE *freopen(const char *path, const char *mode, FILE *file) {
    fclose(file);
    return open_stream(file, NARROW(path), mode);
}

/* It looks at no FILE, so it also serves a profile that stubs fopen. */
int fflush(FILE *file) {
    write_pending();
    return 0;
}

int feof(FILE *file) { return checked(file)->flags & AT_END; }
int ferror(FILE *file) { return checked(file)->flags & FAILED; }
void clearerr(FILE *file) { checked(file)->flags &= ~(AT_END | FAILED); }

static size_t bytes_in(size_t size, size_t count) {
    if ((uint64_t)size * count > INT32_MAX) tgen_invalid_argument("fread or fwrite");
    return size * count;
}

size_t fread(void *to, size_t size, size_t count, FILE *file) {
    size_t wanted = bytes_in(size, count), done = 0;
    if (!wanted) return 0;
    for (checked(file); file->pushed && done < wanted;)
        ((char *)to)[done++] = file->pushed_back[--file->pushed];
    int got = _read(file->descriptor, to + done, wanted - done);
    if (got < 0) file->flags |= FAILED;
    else if ((done += got) < wanted) file->flags |= AT_END;
    return done / size;
}

size_t fread_s(void *to, size_t room, size_t size, size_t count, FILE *file) {
    if (bytes_in(size, count) > room) tgen_invalid_argument("fread_s");
    return fread(to, size, count, file);
}

size_t fwrite(const void *from, size_t size, size_t count, FILE *file) {
    size_t wanted = bytes_in(size, count);
    if (!wanted) return 0;
    if (_write(_fileno(file), from, wanted) >= 0) return count;
    file->flags |= FAILED;
    return 0;
}

int fgetc(FILE *file) {
    uint8_t c;
    return fread(&c, 1, 1, file) ? c : EOF;
}

int fputc(int c, FILE *file) { return fwrite(&c, 1, 1, file) ? (uint8_t)c : EOF; }
int getchar(void) { return fgetc(&_iob[0]); }
int putchar(int c) { return fputc(c, &_iob[1]); }

/* What the inlined getc and putc of older headers call, after counting down. */
int _filbuf(FILE *file) { return checked(file)->buffered = 0, fgetc(file); }
int _flsbuf(int c, FILE *file) { return checked(file)->buffered = 0, fputc(c, file); }

int ungetc(int c, FILE *file) {
    if (c == EOF || checked(file)->pushed == sizeof file->pushed_back) return EOF;
    file->flags &= ~AT_END;
    return file->pushed_back[file->pushed++] = c;
}

char *fgets(char *to, int room, FILE *file) {
    if (room < 1) return NULL;
    int length = 0, c = 0;
    while (length < room - 1 && c != '\n' && (c = fgetc(file)) != EOF) to[length++] = c;
    if (c == EOF && !length) return NULL;
    to[length] = 0;
    return to;
}

int fputs(const char *text, FILE *file) {
    size_t length = strlen(text);
    return fwrite(text, 1, length, file) == length ? 0 : EOF;
}

int64_t _ftelli64(FILE *file) {
    int64_t position = _lseeki64(_fileno(file), 0, SEEK_CUR);
    return position < file->pushed ? -1 : position - file->pushed;
}

int _fseeki64(FILE *file, int64_t distance, int origin) {
    if (origin == SEEK_CUR) distance -= checked(file)->pushed;
    if (_lseeki64(_fileno(file), distance, origin) < 0) return -1;
    file->pushed = 0, file->flags &= ~AT_END;
    return 0;
}

int fseek(FILE *file, int32_t distance, int origin) { return _fseeki64(file, distance, origin); }
int fgetpos(FILE *file, int64_t *position) { return (*position = _ftelli64(file)) < 0 ? -1 : 0; }
int fsetpos(FILE *file, const int64_t *position) { return _fseeki64(file, *position, SEEK_SET); }

void rewind(FILE *file) {
    fseek(file, 0, SEEK_SET);
    clearerr(file);
}
