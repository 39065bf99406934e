/* Files, in three layers as on Windows: FILE streams, on descriptors, on KERNEL32's handles. */
#pragma once

#include "objects.h"

enum { MAX_PATH = 260, EOF = -1, SEEK_SET = 0, SEEK_CUR, SEEK_END };

/* Passed to the host as two arguments. */
typedef struct {
    const void *text;
    int is_wide;
} Path;

#define NARROW(text) ((Path){text, false})
#define WIDE(text) ((Path){text, true})

/* Served by tgen/emulator/windows/runtime/file_calls.py. A failure is a Windows error code, negated. */
#define SERVED __declspec(dllimport)
enum { IS_FOLDER = -ERROR_ACCESS_DENIED };
SERVED int tgen_file_find(Path path); /* its node, or IS_FOLDER */
SERVED int tgen_file_find_quietly(Path path); /* with no warning if it is missing */
SERVED int tgen_file_create(Path path, int is_folder);
SERVED int tgen_file_remove(Path path, int is_folder);
SERVED int tgen_file_rename(Path from, Path to, int replaces);
SERVED int tgen_file_next(Path pattern, wchar_t *name); /* the match after `name`, put there */
SERVED int tgen_file_enter(Path folder);
SERVED size_t tgen_file_full_path(Path path, void *to, size_t room);
SERVED uint32_t tgen_file_size(int node);
SERVED void tgen_file_resize(int node, int64_t size);
SERVED size_t tgen_file_read(int node, int64_t position, void *to, size_t size);
SERVED void tgen_file_write(int node, int64_t position, const void *from, size_t size);
SERVED void tgen_console(const char *text);

/* contents.c */
size_t read_file(File *file, void *to, size_t size);
void write_file(File *file, const void *from, size_t size);
uint32_t size_of_node(int node);
void resize_node(int node, int64_t size);
int64_t seek_file(File *file, int64_t distance, unsigned origin); /* negative if it cannot */

/* file_handles.c and paths.c. These set the last error. */
enum { CREATE_NEW = 1, CREATE_ALWAYS, OPEN_EXISTING, OPEN_ALWAYS, TRUNCATE_EXISTING };
Handle open_file(Path path, File mode, unsigned disposition);
File *file_of(Handle handle);
int remove_path(Path path, bool is_folder);
int move_path(Path from, Path to, bool replaces);

/* descriptors.c. These set errno. */
enum { O_WRONLY = 1, O_RDWR = 2, O_APPEND = 8, O_CREAT = 0x100, O_TRUNC = 0x200, O_EXCL = 0x400 };
enum { O_TEXT = 0x4000, O_BINARY = 0x8000, MOST_DESCRIPTORS = 512 };
int open_descriptor(Path path, int flags);
File *file_behind(int descriptor);
int fail_with_errno(uint32_t windows_error); /* gives -1 */
int _read(int descriptor, void *to, size_t size);
int _write(int descriptor, const void *from, size_t size);
int64_t _lseeki64(int descriptor, int64_t distance, int origin);
int _close(int descriptor);

/* streams.c. Old headers inline reads of the first five fields. */
typedef struct {
    char *next;
    int buffered; /* never positive, so that inlined getc and putc always call */
    char *buffer;
    int flags, descriptor;
    uint8_t pushed, pushed_back[11];
} FILE;

extern FILE _iob[3];
bool is_console(FILE *file);
int fgetc(FILE *file);
int ungetc(int c, FILE *file);
size_t fwrite(const void *from, size_t size, size_t count, FILE *file);
