/* The C runtime's calls on a file's name, and the stat family. */
#include "files.h"

enum { IS_CHARACTERS = 0x2000, IS_DIRECTORY = 0x4000, IS_REGULAR = 0x8000, DRIVE_C = 2 };

static int outcome(int succeeded) {
    return succeeded ? 0 : fail_with_errno(this_thread()->last_error);
}

static int from_host(int result) { return result < 0 ? fail_with_errno(-result) : 0; }

static int access_to(Path path) {
    int node = tgen_file_find(path);
    return node == IS_FOLDER ? 0 : from_host(node);
}

int _access(const char *path, int mode) { return access_to(NARROW(path)); }
int _waccess(const wchar_t *path, int mode) { return access_to(WIDE(path)); }
int remove(const char *path) { return outcome(remove_path(NARROW(path), false)); }
int _rmdir(const char *path) { return outcome(remove_path(NARROW(path), true)); }
int _mkdir(const char *path) { return from_host(tgen_file_create(NARROW(path), true)); }
int _chdir(const char *path) { return from_host(tgen_file_enter(NARROW(path))); }

int rename(const char *from, const char *to) {
    return outcome(move_path(NARROW(from), NARROW(to), false));
}

char *_getcwd(char *to, size_t room) {
    if (!to) to = malloc(room = room > MAX_PATH ? room : MAX_PATH);
    return tgen_file_full_path(NARROW("."), to, room) < room ? to : (errno = ERANGE, NULL);
}

typedef struct {
    uint32_t drive;
    uint16_t node, mode, links, user, group;
    uint32_t device;
} Head;

static Head head_for(int node) {
    int mode = node == IS_FOLDER ? IS_DIRECTORY | 0777 : IS_REGULAR | 0666;
    return (Head){DRIVE_C, 0, node == CONSOLE ? IS_CHARACTERS : mode, 1, .device = DRIVE_C};
}

/* The structure comes with each width of size and of time. */
#define STAT(ending, Size, Time)                                                            \
    typedef struct {                                                                        \
        Head head;                                                                          \
        Size size;                                                                          \
        Time times[3];                                                                      \
    } Stat##ending;                                                                         \
    static int fill##ending(int node, Stat##ending *to) {                                   \
        if (node < 0 && node != IS_FOLDER && node != CONSOLE) return from_host(node);       \
        Size size = node < 0 ? 0 : size_of_node(node);                                      \
        *to = (Stat##ending){head_for(node), size, {UNIX_TIME, UNIX_TIME, UNIX_TIME}};      \
        return 0;                                                                           \
    }                                                                                       \
    int _stat##ending(void *path, void *to) {                                               \
        return fill##ending(tgen_file_find(NARROW(path)), to);                              \
    }                                                                                       \
    int _wstat##ending(void *path, void *to) {                                              \
        return fill##ending(tgen_file_find(WIDE(path)), to);                                \
    }                                                                                       \
    int _fstat##ending(int descriptor, void *to) {                                          \
        File *file = file_behind(descriptor);                                               \
        return file ? fill##ending(file->node, to) : -1;                                    \
    }

STAT(32, int32_t, int32_t)
STAT(32i64, int64_t, int32_t)
STAT(64i32, int32_t, int64_t)
STAT(64, int64_t, int64_t)
