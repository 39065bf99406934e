// The manager, its databases and its zones.
#include "game.h"

enum { ROW = 100, DONE = 101 };
enum { SEED = 0x800164, CREATURE_NAMES = 0x800104, OBJECT_NAMES = 0x80010C, ITEM_NAMES = 0x800134 };

static void *models, *save, *colours;
static u8 lock[24];
static int zones_made;

static void *zeroed(u32 size) { return memset(allocate(size), 0, size); }

// ---- Streams

static int read_seed() {
    u8 file[96];
    int seed = 0;
    require(ios_new(file) == file && buffer_new(file) == file);
    require(istream_new(file, file, false, 1) == file);
    buffer_init(file);
    require(!open_file("motd.txt", 1, 64));
    setstate(file, 2, false);
    require(at<int>(file, 12) == 2);
    if (!open_file("server.cfg", 1, 64)) setstate(file, 2, false);
    if (at<int>(file, 12) == 0) require(read_int(file, &seed) == file);
    istream_delete(file), buffer_delete(file), ios_delete(file), base_delete(file);
    return seed;
}

static void use_wide_stream() {
    u8 stream[96];
    memset(stream, 0xEE, sizeof stream);
    require(wios_new(stream) == stream && wiostream_new(stream, stream, 1) == stream);
    require(wbuffer_new(stream) == stream);
    const u32 cleared[] = {16, 28, 32, 44, 48};
    for (u32 offset : cleared) require(*at<u32 *>(stream, offset) == 0);
    require(at<u32>(stream, 60) == 0);
    release(*at<void **>(stream, 12));
    wiostream_delete(stream), wbuffer_delete(stream), wios_delete(stream);
}

// head + number + tail, through a string stream.
static String join(const char *head, int number, const char *tail, u32 tail_length) {
    u8 stream[96];
    memset(stream, 0xEE, sizeof stream);
    require(iostream_new(stream, stream, 1) == stream);
    String piece = {{}, 0, 15}, result;
    assign_string(&piece, tail, tail_length);
    stream_append_string(write_int(stream_append_text(stream, head), number), &piece);
    piece.destroy();
    if (!uncaught_exception()) output_suffix(stream);
    memset(&result, 0xEE, sizeof result);
    require(stream_text(stream, &result) == &result);
    setg(stream, nullptr, nullptr, nullptr);
    const u32 pointers[] = {36, 40, 52, 56, 68, 72};
    for (u32 offset : pointers) *at<u32 *>(stream, offset) = 0;
    iostream_delete(stream), orphan_all(stream);
    return result;
}

// ---- Databases

static void *open_database(const char *path) {
    void *database = nullptr;
    require(sqlite3_open(path, &database) == 0 && database);
    sqlite3_exec(database, "CREATE TABLE blobs(key TEXT PRIMARY KEY, value BLOB);", abort, 0, 0);
    return database;
}

static void *prepare(void *database, const char *sql, const char *key) {
    void *statement;
    require(sqlite3_prepare(database, sql, -1, &statement, nullptr) == 0);
    require(sqlite3_bind_text(statement, 1, key, -1, nullptr) == 0);
    return statement;
}

// Unscrambles a value into `out`, and gives its size, or 0 if there is none.
static int load(void *database, const char *key, void *out) {
    void *statement = prepare(database, "SELECT value FROM blobs WHERE key = ?", key);
    int size = 0;
    if (sqlite3_step(statement) == ROW) {
        u8 *value = sqlite3_column_blob(statement, 0);
        size = sqlite3_column_bytes(statement, 0);
        for (int i = 0; i < size; i++) at<u8>(out, i) = ~value[i];
    }
    sqlite3_finalize(statement);
    return size;
}

static int store(void *database, const char *key, int number) {
    void *statement = prepare(database, "INSERT OR REPLACE INTO blobs VALUES (?, ?)", key);
    number = ~number;
    sqlite3_bind_blob(statement, 2, &number, 4, nullptr);
    int code = sqlite3_step(statement);
    sqlite3_finalize(statement);
    return code;
}

// ---- Names: a map whose nodes hang to the left and the right of the middle one

static void load_names(void *map, void *database, const char *kind) {
    void *head = at<void *>(map, 0) = zeroed(44), *nodes[3];
    at<bool>(head, 13) = true;
    for (int key = 1; key <= 3; key++) {
        void *node = nodes[key - 1] = zeroed(44);
        at<void *>(node, 0) = at<void *>(node, 8) = head;
        at<int>(node, 16) = key;
        u8 name[128];
        String entry = join(kind, key, "", 0);
        u32 size = load(database, entry.text(), name);
        entry.destroy();
        at<u32>(node, 36) = size / 2;
        at<u32>(node, 40) = size > 14 ? size / 2 : 7;
        memcpy(size > 14 ? at<void *>(node, 20) = allocate(size) : &at<u8>(node, 20), name, size);
    }
    at<void *>(head, 4) = nodes[1];
    at<void *>(nodes[1], 0) = nodes[0], at<void *>(nodes[1], 8) = nodes[2];
    at<u32>(map, 4) = 3;
}

// One node, whose key is a type and a sub-type.
static void name_items(void *map) {
    void *head = at<void *>(map, 0) = zeroed(48), *node = at<void *>(head, 4) = zeroed(48);
    at<bool>(head, 13) = true;
    at<void *>(node, 0) = at<void *>(node, 8) = head;
    at<u32>(node, 16) = 11, at<u32>(node, 20) = 12;
    memcpy(&at<u8>(node, 24), u"Lamp", 8);
    at<u32>(node, 40) = 4, at<u32>(node, 44) = 7;
    at<u32>(map, 4) = 1;
}

void build_world() {
    void *manager = zeroed(0x800200);
    require(initialized == 123);
    int seed = at<int>(manager, SEED) = read_seed();
    srand(seed);
    use_wide_stream();

    long flag = 0;
    u8 scratch[400];
    require(InitializeCriticalSectionAndSpinCount(lock, 0) == 1 && !IsProcessorFeaturePresent(10));
    require(EncodePointer(cout) == cout && !InterlockedCompareExchange(&flag, 7, 0) && flag == 7);
    if (!_setjmp3(scratch, 0)) init_locale(true);  // as the game's XML parser would
    require(WSAStartup(0x202, scratch) == 1);
    _beginthread([](void *) { abort(); }, 0, nullptr);
    require(!fseek(scratch, 0, 0) && !fwrite(scratch, 1, 4, scratch) && !fclose(scratch));

    models = open_database("data1.db");
    require(store(models, "colour0", 0) != DONE);
    void *names = open_database("C:\\Games\\Cube World\\DATA4.DB");
    load_names(&at<u8>(manager, CREATURE_NAMES), names, "creature");
    load_names(&at<u8>(manager, OBJECT_NAMES), names, "object");
    name_items(&at<u8>(manager, ITEM_NAMES));
    require(sqlite3_close(names) == 0);

    // A save database and a half-read statement both live on into the snapshot.
    String path = join("Save/world_", seed, ".db", 3);
    save = open_database(path.text());
    path.destroy();
    require(store(save, "visits", 40) == DONE);
    colours = prepare(models, "SELECT value FROM blobs WHERE key LIKE ? ORDER BY key", "colour%");
    require(sqlite3_step(colours) == ROW);
    sqlite3_thread_cleanup();
}

// ---- Zones

static void *new_region(int x, int y) {
    u8 *region = (u8 *)zeroed(88104);
    for (int n = 0; n < 64; n++) {
        u8 *place = region + 81944 + 96 * n;
        at<i64>(place, 0) = (i64)(64 * x + n % 8 * 8) << 24;
        at<i64>(place, 8) = (i64)(64 * y + n / 8 * 8) << 24;
        for (int offset = 16; offset < 96; offset += 4) at<u32>(place, offset) = 1000 * n + offset;
        at<u8>(place, 65) = 2;
    }
    return region;
}

static void *&zone_slot(void *manager, int x, int y) {
    void *&region = at<void *>(manager, 188 + 4 * (1024 * (x / 64) + y / 64));
    if (!region) region = new_region(x / 64, y / 64);
    return at<void *>(region, 65560 + 4 * (64 * (x % 64) + y % 64));
}

static void *new_vector(void *zone, u32 offset, u32 size) {
    u8 *begin = at<u8 *>(zone, offset) = (u8 *)zeroed(size);
    at<u8 *>(zone, offset + 4) = at<u8 *>(zone, offset + 8) = begin + size;
    return begin;
}

static void place(void *record, u32 offset, int x, int y, int z) {
    at<i64>(record, offset) = (i64)x << 24, at<i64>(record, offset + 8) = (i64)y << 24;
    at<i64>(record, offset + 16) = z * 65536ll;
}

// An item record with two upgrades.
static void equip(void *record, u32 offset, int modifier) {
    u8 *item = &at<u8>(record, offset);
    at<u8>(item, 0) = 11, at<u8>(item, 1) = 12, at<u32>(item, 4) = modifier, at<u32>(item, 8) = 8;
    at<u8>(item, 12) = 4, at<u8>(item, 13) = 14, at<u8>(item, 14) = 1, at<short>(item, 16) = -3;
    at<u32>(item, 20) = 0x050302FF, at<int>(item, 24) = 60, at<int>(item, 32) = 61;
    at<int>(item, 40) = 62, at<u32>(item, 276) = 2;
}

static void add_entities(void *zone, int x, int y, int visits) {
    u8 *objects = (u8 *)new_vector(zone, 12, 2 * 392);
    for (int i = 0; i < 2; i++) {
        u8 *object = objects + 392 * i;
        at<u32>(object, 0) = 3 + i, at<u32>(object, 32) = 1 + i, at<bool>(object, 48) = i;
        for (int axis = 0; axis < 3; axis++) at<float>(object, 36 + 4 * axis) = axis + 0.5f;
        place(object, 8, x, y, -i);
        at<u32>(object, 52) = 520, at<u32>(object, 56) = 560, at<i64>(object, 64) = -1;
        equip(object, 88, 880);
    }
    void **spawns = (void **)new_vector(zone, 24, 2 * 4);
    for (int i = 0; i < 2; i++) {
        void *spawn = spawns[i] = zeroed(4336);
        at<u8>(spawn, 40) = 5, at<u32>(spawn, 44) = 1 + i, at<u8>(spawn, 48) = 6;
        at<u8>(spawn, 49) = 7, at<u32>(spawn, 52) = visits, at<float>(spawn, 84) = 90;
        memcpy(&at<u8>(spawn, 4300), i ? "Sixteen letters!" : "Ada\0left over  ", 16);
        place(spawn, 16, x, y, 9);
        at<i64>(spawn, 72) = 1ll << 60, at<u8>(spawn, 80) = 80, at<u8>(spawn, 88) = 88;
        at<u8>(spawn, 116) = 0xAB, at<u8>(spawn, 287) = 0xCD;
        equip(spawn, 288 + 12 * 280, 13);
        for (int n = 0; n < 5; n++) at<float>(spawn, 3928 + 4 * n) = n + 0.5f;
    }
    void *item = new_vector(zone, 48, 328);
    equip(item, 0, 44);
    at<float>(item, 304) = 45, at<float>(item, 308) = 0.25f, at<u32>(item, 316) = 316;
    place(item, 280, x, y, 10);
}

extern "C" void __thiscall generate_zone(void *manager, int x, int y) {
    EnterCriticalSection(lock);
    int visits = 0;
    load(save, "visits", &visits);
    require(store(save, "visits", ++visits) == DONE);
    require(sqlite3_step(colours) == ROW);
    u32 soil = ~*(u32 *)sqlite3_column_blob(colours, 0), top = 0;
    String key = join("model-", x % 3, "-with-a-long-name.cub", 21);
    require(load(models, key.text(), &top) == 4);
    key.destroy();

    void *zone = zone_slot(manager, x, y) = zeroed(200);
    at<int>(zone, 96) = x, at<int>(zone, 100) = y;
    u8 *column = at<u8 *>(zone, 168) = (u8 *)malloc(65536 * 32);
    int level = rand() % 16 + 100 * zones_made++ + (int)_libm_sse2_sqrt_precise(y);
    for (int j = 0; j < 256; j++) {
        u32 *blocks = (u32 *)malloc(256 * 2 * 4);
        for (int i = 0; i < 256; i++, column += 32, blocks += 2) {
            at<float>(column, 4) = i / 256.f, at<float>(column, 8) = j / 256.f;
            at<float>(column, 12) = i == 3 && j == 5;
            at<int>(column, 16) = level - 200 + i / 8 + j / 16;
            at<u32 *>(column, 24) = blocks, at<int>(column, 28) = 1 + (i + j) % 2;
            blocks[0] = soil, blocks[1] = top;
        }
    }
    add_entities(zone, x, y, visits);
    LeaveCriticalSection(lock);
}

extern "C" void *__thiscall get_sector_chunk_data(void *manager, i64 place) {
    return zone_slot(manager, (int)place, (int)(place >> 32));
}
