/* KERNEL32's calls on a file's name, and on folders. */
#include "files.h"

enum { ATTRIBUTE_FOLDER = 0x10, ATTRIBUTE_ARCHIVE = 0x20, ERROR_NO_MORE_FILES = 18 };
enum { MOST_SEARCHES = 64, MOVEFILE_REPLACE_EXISTING = 1 };

SERVED void tgen_narrow(const wchar_t *name, char *to);
SERVED size_t tgen_ini_text(int is_wide, void *section, void *key, void *otherwise, void *to,
                            size_t room, void *path);
SERVED int tgen_ini_number(int is_wide, void *section, void *key, int otherwise, void *path);

typedef struct {
    uint32_t attributes, times[3][2], size_high, size;
} Facts;

typedef struct {
    Facts facts;
    uint32_t reserved[2];
    char names[]; /* the name, and then its short form of 14 characters */
} Found;

typedef struct Search {
    bool is_used, is_wide;
    wchar_t pattern[MAX_PATH], name[MAX_PATH];
} Search;

static int check(int result) { return result >= 0 || fail(-result); }

static int describe(int node, Facts *facts) {
    if (node != IS_FOLDER && !check(node)) return false;
    *facts = (Facts){node == IS_FOLDER ? ATTRIBUTE_FOLDER : ATTRIBUTE_ARCHIVE};
    if (node != IS_FOLDER) facts->size = size_of_node(node);
    for (int index = 0; index < 3; index++) GetSystemTimeAsFileTime(facts->times[index]);
    return true;
}

static int attributes_of(Path path) {
    Facts facts;
    return describe(tgen_file_find(path), &facts) ? (int)facts.attributes : -1;
}

static bool is_open(Path path) {
    int node = tgen_file_find_quietly(path);
    for (Object *each = objects; each < objects + objects_used; each++)
        if ((each->kind == OPEN_FILE || each->kind == MAPPING) && each->file.node == node)
            return true;
    return false;
}

int remove_path(Path path, bool is_folder) {
    return check(is_open(path) ? -ERROR_SHARING_VIOLATION : tgen_file_remove(path, is_folder));
}

int move_path(Path from, Path to, bool replaces) {
    if (is_open(from) || (replaces && is_open(to))) return fail(ERROR_SHARING_VIOLATION);
    return check(tgen_file_rename(from, to, replaces));
}

static size_t full_path(Path path, size_t room, char *to, char **last_part) {
    size_t length = tgen_file_full_path(path, to, room), step = path.is_wide ? 2 : 1;
    if (length >= room) return length + 1;
    for (size_t at = 0; last_part && at < length; at++)
        if (to[at * step] == '\\' && (step == 1 || !to[at * step + 1]))
            *last_part = at + 1 < length ? to + (at + 1) * step : NULL;
    return length;
}

static int find_next(Search *search, Found *found, bool is_wide) {
    int node = tgen_file_next((Path){search->pattern, search->is_wide}, search->name);
    if (!describe(node, &found->facts)) return false;
    memset(found->reserved, 0, sizeof found->reserved + (MAX_PATH + 14) * (is_wide ? 2 : 1));
    if (is_wide) memcpy(found->names, search->name, wcslen(search->name) * sizeof(wchar_t));
    else tgen_narrow(search->name, found->names);
    return true;
}

static Handle find_first(Path pattern, Found *found) {
    static Search searches[MOST_SEARCHES];
    Search *search = searches;
    while (search->is_used)
        if (++search == searches + MOST_SEARCHES) tgen_too_many(MOST_SEARCHES, "folder searches");
    size_t length = pattern.is_wide ? wcslen(pattern.text) : strlen(pattern.text);
    if (length >= MAX_PATH) return fail(ERROR_PATH_NOT_FOUND), INVALID_HANDLE;
    memcpy(search->pattern, pattern.text, (length + 1) << pattern.is_wide);
    search->is_wide = pattern.is_wide, search->name[0] = 0;
    if (!find_next(search, found, pattern.is_wide)) return INVALID_HANDLE;
    Object *object = new_object(SEARCH);
    object->search = search;
    search->is_used = true;
    return new_handle(object);
}

static int find_another(Handle handle, Found *found, bool is_wide) {
    Object *object = object_of(handle, SEARCH);
    return object && (find_next(object->search, found, is_wide) || fail(ERROR_NO_MORE_FILES));
}

int WINAPI FindClose(Handle handle) {
    Object *object = object_of(handle, SEARCH);
    if (object) object->search->is_used = false;
    return object && CloseHandle(handle);
}

/* The folder is made when it is first asked for, so that other guests' drives stay as they were. */
static size_t system_folder(const char *name, size_t room, void *to, bool is_wide) {
    tgen_file_create(NARROW("C:\\Windows"), true);
    tgen_file_create(NARROW((void *)name), true);
    size_t length = strlen(name);
    if (length >= room) return length + 1;
    for (size_t at = 0; at <= length; at++) {
        if (is_wide) ((wchar_t *)to)[at] = name[at];
        else ((char *)to)[at] = name[at];
    }
    return length;
}

/* Each of these has a narrow form that ends in A, and a wide one that ends in W. */
#define BOTH_FORMS(A, PATH, dot)                                                                  \
    int WINAPI GetFileAttributes##A(void *path) { return attributes_of(PATH(path)); }             \
    int WINAPI GetFileAttributesEx##A(void *path, int level, Facts *facts) {                      \
        return describe(tgen_file_find(PATH(path)), facts);                                       \
    }                                                                                             \
    int WINAPI CreateDirectory##A(void *path, void *security) {                                   \
        return check(tgen_file_create(PATH(path), true));                                         \
    }                                                                                             \
    int WINAPI RemoveDirectory##A(void *path) { return remove_path(PATH(path), true); }           \
    int WINAPI DeleteFile##A(void *path) { return remove_path(PATH(path), false); }               \
    int WINAPI MoveFileEx##A(void *from, void *to, uint32_t flags) {                              \
        return move_path(PATH(from), PATH(to), flags & MOVEFILE_REPLACE_EXISTING);                \
    }                                                                                             \
    int WINAPI MoveFile##A(void *from, void *to) { return MoveFileEx##A(from, to, 0); }           \
    size_t WINAPI GetFullPathName##A(void *path, size_t room, void *to, char **last_part) {       \
        return full_path(PATH(path), room, to, last_part);                                        \
    }                                                                                             \
    size_t WINAPI GetCurrentDirectory##A(size_t room, void *to) {                                 \
        return full_path(PATH(dot), room, to, NULL);                                              \
    }                                                                                             \
    size_t WINAPI GetTempPath##A(size_t room, void *to) {                                         \
        return system_folder("C:\\Windows\\Temp\\", room, to, PATH(NULL).is_wide);                \
    }                                                                                             \
    size_t WINAPI GetWindowsDirectory##A(void *to, size_t room) {                                 \
        return system_folder("C:\\Windows", room, to, PATH(NULL).is_wide);                        \
    }                                                                                             \
    size_t WINAPI GetSystemDirectory##A(void *to, size_t room) {                                  \
        return system_folder("C:\\Windows\\System32", room, to, PATH(NULL).is_wide);              \
    }                                                                                             \
    int WINAPI SetCurrentDirectory##A(void *path) { return check(tgen_file_enter(PATH(path))); }  \
    Handle WINAPI FindFirstFile##A(void *pattern, Found *found) {                                 \
        return find_first(PATH(pattern), found);                                                  \
    }                                                                                             \
    Handle WINAPI FindFirstFileEx##A(void *pattern, int level, Found *found, int kind,            \
                                     void *filter, uint32_t flags) {                              \
        return find_first(PATH(pattern), found);                                                  \
    }                                                                                             \
    int WINAPI FindNextFile##A(Handle handle, Found *found) {                                     \
        return find_another(handle, found, PATH(NULL).is_wide);                                   \
    }                                                                                             \
    size_t WINAPI GetPrivateProfileString##A(void *section, void *key, void *otherwise, void *to, \
                                             size_t room, void *path) {                           \
        write_pending();                                                                          \
        return tgen_ini_text(PATH(NULL).is_wide, section, key, otherwise, to, room, path);        \
    }                                                                                             \
    int WINAPI GetPrivateProfileInt##A(void *section, void *key, int otherwise, void *path) {     \
        write_pending();                                                                          \
        return tgen_ini_number(PATH(NULL).is_wide, section, key, otherwise, path);                \
    }

BOTH_FORMS(A, NARROW, ".")
BOTH_FORMS(W, WIDE, L".")
