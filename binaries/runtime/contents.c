/* An open file's bytes. The host holds them; a few blocks lie here, since reaching it is slow. */
#include "files.h"

enum { BLOCK = 16384 };

typedef struct {
    int node; /* 0 while empty */
    size_t length;
    int64_t start;
    char bytes[BLOCK];
} Block;

static Block recent[4], pending;

static size_t least(size_t a, size_t b) { return a < b ? a : b; }
static Block *recent_for(int node) { return &recent[node % COUNT(recent)]; }

void write_pending(void) {
    if (pending.node) tgen_file_write(pending.node, pending.start, pending.bytes, pending.length);
    pending.node = 0;
}

uint32_t size_of_node(int node) {
    write_pending();
    return node == CONSOLE ? 0 : tgen_file_size(node);
}

void resize_node(int node, int64_t size) {
    write_pending();
    recent_for(node)->node = 0;
    tgen_file_resize(node, size);
}

size_t read_file(File *file, void *to, size_t size) {
    if (file->node == CONSOLE) return 0;
    Block *block = recent_for(file->node);
    size_t done = 0;
    while (done < size) {
        uint64_t offset = file->position - block->start;
        if (block->node != file->node || offset >= BLOCK) {
            write_pending();
            if (size - done >= BLOCK) {
                size_t count = tgen_file_read(file->node, file->position, to + done, size - done);
                file->position += count;
                return done + count;
            }
            block->node = file->node, block->start = file->position, offset = 0;
            block->length = tgen_file_read(file->node, block->start, block->bytes, BLOCK);
        }
        if (offset >= block->length) break;
        size_t count = least(size - done, block->length - offset);
        memcpy(to + done, block->bytes + offset, count);
        done += count, file->position += count;
    }
    return done;
}

static void write_console(const char *text, size_t size) {
    char piece[1024];
    while (size) {
        size_t length = 0;
        for (; size && length < sizeof piece - 1; size--, text++)
            if (*text) piece[length++] = *text;
        piece[length] = 0;
        tgen_console(piece);
    }
}

void write_file(File *file, const void *from, size_t size) {
    if (file->node == CONSOLE) return write_console(from, size);
    if (!size) return;
    bool follows = pending.node == file->node && pending.start + pending.length == file->position;
    static const File *appending; /* the one whose pending bytes are known to end the file */
    if (file->appends && !(follows && appending == file)) {
        file->position = size_of_node(file->node);
        follows = false;
    }
    appending = file->appends ? file : NULL;
    recent_for(file->node)->node = 0;
    if (!follows || size > BLOCK - pending.length) {
        write_pending();
        pending.start = file->position, pending.length = 0;
    }
    if (size > BLOCK) {
        tgen_file_write(file->node, file->position, from, size);
    } else {
        memcpy(pending.bytes + pending.length, from, size);
        pending.node = file->node, pending.length += size;
    }
    file->position += size;
}

int64_t seek_file(File *file, int64_t distance, unsigned origin) {
    if (origin > SEEK_END) return -1;
    int64_t from = origin == SEEK_END ? size_of_node(file->node) : origin * file->position, to;
    if (__builtin_add_overflow(from, distance, &to) || to < 0) return -1;
    return file->position = to;
}
