/* The C runtime's numbered files. Text mode, with its CR LF and Ctrl-Z, happens here. */
#include "files.h"

enum { CTRL_Z = 0x1A, O_UNICODE = 0x70000 };

typedef struct {
    Handle handle; /* 0 while closed */
    bool is_text;
} Descriptor;

static Descriptor descriptors[MOST_DESCRIPTORS] = {
    {STANDARD_INPUT, true}, {STANDARD_OUTPUT, true}, {STANDARD_ERROR, true}};

int _fmode, _commode;
int *__p__fmode(void) { return &_fmode; }
int *__p__commode(void) { return &_commode; }
int _set_fmode(int mode) { return _fmode = mode, 0; }

int fail_with_errno(uint32_t error) {
    switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND: errno = ENOENT; break;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION: errno = EACCES; break;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: errno = EEXIST; break;
    case ERROR_FOLDER_NOT_EMPTY: errno = ENOTEMPTY; break;
    case ERROR_INVALID_HANDLE: errno = EBADF; break;
    default: errno = EINVAL;
    }
    return -1;
}

Handle _get_osfhandle(unsigned number) {
    if (number < MOST_DESCRIPTORS && descriptors[number].handle) return descriptors[number].handle;
    return fail_with_errno(ERROR_INVALID_HANDLE);
}

File *file_behind(int number) {
    Handle handle = _get_osfhandle(number);
    File *file = handle == INVALID_HANDLE ? NULL : file_of(handle);
    if (!file) errno = EBADF;
    return file;
}

int open_descriptor(Path path, int flags) {
    if (flags & O_UNICODE) tgen_unsupported("a file opened in a Unicode text mode");
    int number = 0;
    while (descriptors[number].handle)
        if (++number == MOST_DESCRIPTORS) tgen_too_many(MOST_DESCRIPTORS, "open files");
    unsigned disposition = flags & O_TRUNC ? TRUNCATE_EXISTING : OPEN_EXISTING;
    if (flags & O_CREAT)
        disposition = flags & O_EXCL ? CREATE_NEW : flags & O_TRUNC ? CREATE_ALWAYS : OPEN_ALWAYS;
    File mode = {0, !(flags & O_WRONLY), flags & (O_WRONLY | O_RDWR), flags & O_APPEND};
    Handle handle = open_file(path, mode, disposition);
    if (handle == INVALID_HANDLE) return fail_with_errno(this_thread()->last_error);
    int kind = flags & (O_TEXT | O_BINARY) ? flags : _fmode;
    descriptors[number] = (Descriptor){handle, !(kind & O_BINARY)};
    return number;
}

int _open(const char *path, int flags) { return open_descriptor(NARROW(path), flags); }
int _wopen(const wchar_t *path, int flags) { return open_descriptor(WIDE(path), flags); }

int _close(int number) {
    if (!file_behind(number)) return -1;
    CloseHandle(descriptors[number].handle);
    descriptors[number].handle = 0;
    return 0;
}

int _setmode(int number, int mode) {
    if (mode & O_UNICODE) tgen_unsupported("a file opened in a Unicode text mode");
    if (!file_behind(number)) return -1;
    int previous = descriptors[number].is_text ? O_TEXT : O_BINARY;
    descriptors[number].is_text = mode != O_BINARY;
    return previous;
}

int _isatty(int number) {
    File *file = file_behind(number);
    return file && file->node == CONSOLE;
}

static size_t read_text(File *file, char *to, size_t size) {
    size_t done = 0;
    for (char c, next; done < size && read_file(file, &c, 1); to[done++] = c) {
        if (c == CTRL_Z) {
            file->position--;
            break;
        }
        if (c != '\r' || !read_file(file, &next, 1)) continue;
        if (next == '\n') c = next;
        else file->position--;
    }
    return done;
}

int _read(int number, void *to, size_t size) {
    File *file = file_behind(number);
    if (!file || !file->reads) return fail_with_errno(ERROR_INVALID_HANDLE);
    return descriptors[number].is_text ? read_text(file, to, size) : read_file(file, to, size);
}

int _write(int number, const void *from, size_t size) {
    File *file = file_behind(number);
    if (!file || !file->writes) return fail_with_errno(ERROR_INVALID_HANDLE);
    const char *text = from, *end = text + size;
    if (descriptors[number].is_text && file->node != CONSOLE) {
        for (const char *c = text; c < end; c++) {
            if (*c != '\n') continue;
            write_file(file, text, c - text);
            write_file(file, "\r", 1);
            text = c;
        }
    }
    write_file(file, text, end - text);
    return size;
}

int64_t _lseeki64(int number, int64_t distance, int origin) {
    File *file = file_behind(number);
    if (!file) return -1;
    int64_t position = seek_file(file, distance, origin);
    return position < 0 ? fail_with_errno(ERROR_INVALID_PARAMETER) : position;
}

int32_t _lseek(int number, int32_t distance, int origin) {
    return _lseeki64(number, distance, origin);
}

int64_t _telli64(int number) { return _lseeki64(number, 0, SEEK_CUR); }

int64_t _filelengthi64(int number) {
    File *file = file_behind(number);
    return file ? (int64_t)size_of_node(file->node) : -1;
}
