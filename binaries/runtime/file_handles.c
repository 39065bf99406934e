/* KERNEL32's calls on an open file. */
#include "files.h"

enum { GENERIC_READ = 0x80000000, GENERIC_WRITE = 0x40000000, GENERIC_ALL = 0x10000000 };
enum { READ_DATA = 1, WRITE_DATA = 2, APPEND_DATA = 4, FILE_FLAG_OVERLAPPED = 0x40000000 };
enum { TYPE_UNKNOWN, TYPE_DISK, TYPE_CHARACTERS };
enum { ERROR_HANDLE_EOF = 38, ERROR_NEGATIVE_SEEK = 131, ERROR_FILE_INVALID = 1006 };

typedef struct {
    uint32_t status, transferred;
    int64_t position;
} Overlapped;

Handle open_file(Path path, File mode, unsigned disposition) {
    if (disposition < CREATE_NEW || disposition > TRUNCATE_EXISTING)
        return fail(ERROR_INVALID_PARAMETER), INVALID_HANDLE;
    bool may_create = disposition != OPEN_EXISTING && disposition != TRUNCATE_EXISTING;
    int node = may_create ? tgen_file_create(path, false) : tgen_file_find(path);
    bool existed = node == -ERROR_ALREADY_EXISTS;
    if (existed) node = disposition == CREATE_NEW ? -ERROR_FILE_EXISTS : tgen_file_find(path);
    if (node < 0) return fail(-node), INVALID_HANDLE;
    if (disposition == CREATE_ALWAYS || disposition == TRUNCATE_EXISTING) resize_node(node, 0);
    Object *object = new_object(OPEN_FILE);
    object->file = mode;
    object->file.node = node;
    this_thread()->last_error = existed ? ERROR_ALREADY_EXISTS : 0;
    return new_handle(object);
}

File *file_of(Handle handle) {
    Object *object = object_of(handle, OPEN_FILE);
    return object ? &object->file : NULL;
}

static Handle create_file(Path path, uint32_t access, uint32_t disposition, uint32_t flags) {
    if (flags & FILE_FLAG_OVERLAPPED) tgen_unsupported("overlapped reading or writing of a file");
    bool overwrites = access & (GENERIC_WRITE | GENERIC_ALL | WRITE_DATA);
    File mode = {
        .reads = access & (GENERIC_READ | GENERIC_ALL | READ_DATA),
        .writes = overwrites || access & APPEND_DATA,
        .appends = !overwrites,
    };
    return open_file(path, mode, disposition);
}

Handle WINAPI CreateFileA(const char *path, uint32_t access, uint32_t sharing, void *security,
                          uint32_t disposition, uint32_t flags, Handle model) {
    return create_file(NARROW(path), access, disposition, flags);
}

Handle WINAPI CreateFileW(const wchar_t *path, uint32_t access, uint32_t sharing, void *security,
                          uint32_t disposition, uint32_t flags, Handle model) {
    return create_file(WIDE(path), access, disposition, flags);
}

static int transfer(Handle handle, void *data, size_t size, size_t *done, Overlapped *at,
                    bool writes) {
    if (done) *done = 0;
    File *file = file_of(handle);
    if (!file) return false;
    if (!(writes ? file->writes : file->reads)) return fail(ERROR_ACCESS_DENIED);
    if (at && seek_file(file, at->position, SEEK_SET) < 0) seek_file(file, 0, SEEK_END);
    size_t count = writes ? (write_file(file, data, size), size) : read_file(file, data, size);
    if (done) *done = count;
    if (at) at->status = 0, at->transferred = count;
    return !at || count || !size || fail(ERROR_HANDLE_EOF);
}

int WINAPI ReadFile(Handle handle, void *to, size_t size, size_t *done, Overlapped *at) {
    return transfer(handle, to, size, done, at, false);
}

int WINAPI WriteFile(Handle handle, void *from, size_t size, size_t *done, Overlapped *at) {
    return transfer(handle, from, size, done, at, true);
}

int WINAPI FlushFileBuffers(Handle handle) {
    write_pending();
    return file_of(handle) != NULL;
}

int WINAPI SetFilePointerEx(Handle handle, int64_t distance, int64_t *position, uint32_t origin) {
    File *file = file_of(handle);
    if (!file) return false;
    if (seek_file(file, distance, origin) < 0)
        return fail(origin > SEEK_END ? ERROR_INVALID_PARAMETER : ERROR_NEGATIVE_SEEK);
    if (position) *position = file->position;
    return true;
}

int32_t WINAPI SetFilePointer(Handle handle, int32_t low, int32_t *high, uint32_t origin) {
    int64_t position = high ? (int64_t)((uint64_t)*high << 32 | (uint32_t)low) : low;
    if (!SetFilePointerEx(handle, position, &position, origin)) return -1;
    if (high) *high = position >> 32;
    return position;
}

int WINAPI SetEndOfFile(Handle handle) {
    File *file = file_of(handle);
    if (!file) return false;
    if (!file->writes || file->node == CONSOLE) return fail(ERROR_ACCESS_DENIED);
    resize_node(file->node, file->position);
    return true;
}

int WINAPI GetFileSizeEx(Handle handle, int64_t *size) {
    File *file = file_of(handle);
    if (file) *size = size_of_node(file->node);
    return file != NULL;
}

int32_t WINAPI GetFileSize(Handle handle, uint32_t *high) {
    int64_t size;
    if (!GetFileSizeEx(handle, &size)) return -1;
    if (high) *high = 0;
    return size;
}

uint32_t WINAPI GetFileType(Handle handle) {
    File *file = file_of(handle);
    return !file ? TYPE_UNKNOWN : file->node == CONSOLE ? TYPE_CHARACTERS : TYPE_DISK;
}

/* The standard handles are like a redirected program's: there is no console window behind them. */
int WINAPI GetConsoleMode(Handle handle, uint32_t *mode) { return fail(ERROR_INVALID_HANDLE); }

/* A view of a file is a copy on the heap, so only views that cannot change the file are given. */
Handle WINAPI CreateFileMappingA(Handle handle, void *security, uint32_t rights, uint32_t high,
                                 uint32_t low, const void *name) {
    enum { PAGE_READONLY = 2, PAGE_WRITECOPY = 8 };
    if (handle == INVALID_HANDLE || name || (rights != PAGE_READONLY && rights != PAGE_WRITECOPY))
        tgen_unsupported("a shared or writable file mapping");
    File *file = file_of(handle);
    if (!file) return 0;
    if (!file->reads) return fail(ERROR_ACCESS_DENIED);
    uint32_t size = size_of_node(file->node);
    if (!size || high || low > size) return fail(ERROR_FILE_INVALID);
    Object *mapping = new_object(MAPPING);
    mapping->file = (File){file->node, .position = low ? low : size};
    return new_handle(mapping);
}

void *WINAPI MapViewOfFile(Handle handle, uint32_t access, uint32_t high, uint32_t low,
                           size_t size) {
    Object *mapping = object_of(handle, MAPPING);
    if (!mapping) return NULL;
    uint32_t end = mapping->file.position;
    if (high || low >= end || size > end - low) return fail(ERROR_ACCESS_DENIED), NULL;
    if (!size) size = end - low;
    void *view = aligned_zeros((size + 0xFFF) & ~0xFFF, 0x10000);
    read_file(&(File){mapping->file.node, .position = low}, view, size);
    return view;
}

int WINAPI UnmapViewOfFile(void *view) {
    _aligned_free(view);
    return true;
}
