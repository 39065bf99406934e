#include "life.h"

#include "ground.h"

namespace {

enum Hostility : uint8_t { FRIENDLY, HOSTILE, PASSIVE };

struct Habitat {
    Creature creatures[2];
    ItemType forage;
};

// By Biome.
constexpr Habitat HABITATS[] = {
    {{CRAB, CRAB}, SHELL},     {{CRAB, CRAB}, SHELL},    {{SHEEP, HORSE}, HERB},
    {{DEER, BOAR}, MUSHROOM},  {{PARROT, BOAR}, HERB},   {{HORSE, CAMEL}, HERB},
    {{CAMEL, SCORPION}, COIN}, {{WOLF, DEER}, MUSHROOM}, {{SNOW_HARE, MOUNTAIN_GOAT}, GEM},
};

// By Furniture.
constexpr float FURNITURE_SIZES[][3] = {
    {1, 0.25, 3},  {1, 0.75, 0.75}, {1, 2, 0.75}, {1, 1, 1},
    {0.5, 0.5, 2}, {1, 1, 0.5},     {1, 1, 1.25},
};

constexpr const char* VILLAGER_NAMES[] = {
    "Alder", "Bryony", "Corin",  "Dagny", "Edda",    "Fenn",
    "Greta", "Hob",    "Isolde", "Jory",  "Kestrel",
};

bool has_room(const Canvas& canvas, int x, int y, int z) {
    return canvas.contains(x, y) && canvas.can_stand(x, y, z);
}

// The middle of a block's floor.
Position position_of(int x, int y, int z) {
    return {int64_t(x) * 65536 + 32768, int64_t(y) * 65536 + 32768, int64_t(z) * 65536};
}

Hostility hostility_of(Creature kind) {
    if (kind == VILLAGER) return FRIENDLY;
    bool hunts = kind == WOLF || kind == SCORPION || kind == CAVE_SPIDER || kind == SKELETON;
    return hunts ? HOSTILE : PASSIVE;
}

void haunt_caves(const Survey& survey, Canvas& canvas) {
    for (int tries = 0; tries < 160; tries++) {
        int x = canvas.x0 + rand() % ZONE_SIDE, y = canvas.y0 + rand() % ZONE_SIDE;
        Land land = survey.land(x, y);
        if (land.cave_size < 3 * BLOCK || land.is_near_cave_mouth()) continue;
        int z = cave_floor(land), roll = rand() % 8;
        if (roll == 0) add_furniture(canvas, x, y, z, CHEST, rand() % 4);
        else if (roll < 4) add_creature(canvas, x, y, z, roll == 1 ? SKELETON : CAVE_SPIDER);
        else add_item(canvas, x, y, z, roll < 7 ? GEM : MUSHROOM);
    }
}

}  // namespace

void add_creature(Canvas& canvas, int x, int y, int z, Creature kind) {
    if (!has_room(canvas, x, y, z)) return;
    Spawn& spawn = *(canvas.zone.spawns.append() = allocate_zeroed<Spawn>());
    spawn.position = position_of(x, y, z);
    spawn.type = kind;
    spawn.hostility = hostility_of(kind);
    spawn.level = 1 + rand() % (spawn.hostility == HOSTILE ? 20 : 5);
    spawn.yaw = rand() % 360;
    if (kind != VILLAGER) return;
    spawn.character_class = 1 + rand() % 4;
    spawn.specialisation = rand() % 2;
    const char* name = pick(VILLAGER_NAMES, rand());
    for (int i = 0; name[i]; i++) spawn.name[i] = name[i];
}

void add_furniture(Canvas& canvas, int x, int y, int z, Furniture kind, int orientation) {
    if (!has_room(canvas, x, y, z)) return;
    StaticObject& object = canvas.zone.static_objects.append();
    object.type = kind;
    object.position = position_of(x, y, z);
    object.orientation = orientation;
    memcpy(object.size, FURNITURE_SIZES[kind], sizeof object.size);
    object.closed = kind == DOOR || kind == CHEST;
}

void add_item(Canvas& canvas, int x, int y, int z, ItemType kind) {
    if (!has_room(canvas, x, y, z)) return;
    Item& item = canvas.zone.items.append();
    item.type = kind;
    item.position = position_of(x, y, z);
    item.sub_type = rand() % 3;
    item.rarity = square(rand() % 10) / 20;
    item.material = kind == GEM || kind == COIN ? 1 + rand() % 4 : 0;
    item.level = 1 + rand() % 20;
    item.rotation = rand() % 360;
    item.scale = (4 + rand() % 5) * 0.125f;
}

void scatter_life(const Survey& survey, Canvas& canvas) {
    haunt_caves(survey, canvas);
    constexpr int HERDS = 8, FORAGE = 24, SPREAD = 12;
    for (int i = 0; i < HERDS + FORAGE; i++) {
        int x = canvas.x0 + rand() % ZONE_SIDE, y = canvas.y0 + rand() % ZONE_SIDE;
        Land land = survey.land(x, y);
        const Habitat& habitat = HABITATS[biome_of(land)];
        if (i >= HERDS) {
            add_item(canvas, x, y, land.ground(), habitat.forage);
            continue;
        }
        Creature kind = pick(habitat.creatures, rand());
        for (int left = 1 + rand() % 4; left; left--) {
            int near_x = x + rand() % SPREAD, near_y = y + rand() % SPREAD;
            add_creature(canvas, near_x, near_y, survey.land(near_x, near_y).ground(), kind);
        }
    }
}
