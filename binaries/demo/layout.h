// A zone in memory, laid out as Cube World's is, so that one reader serves both.
#pragma once
#include "crt.h"

// The offsets hold in 32-bit builds; a 64-bit host has wider pointers.
#define AT(type, field, offset) static_assert(sizeof(void*) != 4 || offsetof(type, field) == offset)
#define SIZE(type, size) static_assert(sizeof(void*) != 4 || sizeof(type) == size)

constexpr int ZONE_SIDE = 256;
constexpr int WORLD_ZONES = 65536;

// Visual C++'s std::vector.
template <class T>
struct Vector {
    T *first, *last, *limit;

    T* begin() const { return first; }
    T* end() const { return last; }

    // Adds a zeroed element.
    T& append() {
        if (last == limit) {
            int size = last - first, capacity = size + size / 2 + 4;
            T* grown = allocate_zeroed<T>(capacity);
            if (first) {
                memcpy(grown, first, size * sizeof(T));
                free(first);
            }
            *this = {grown, grown + size, grown + capacity};
        }
        return *last++;
    }
};

enum BlockType : uint32_t {
    AIR = 0,
    WATER = 2,
    GRASS = 4,
    FIELD = 5,
    ROCK = 6,
    WOOD = 7,
    LEAVES = 8,
    SAND = 9,
    SNOW = 10,
    ROOF = 14,
    DRY_AIR = 0x40,  // Plain air at sea level (z = 0) and below counts as water.
};

using Colour = uint32_t;  // 0xRRGGBB
using Block = uint32_t;   // In memory: R, G, B, type.

constexpr Block block(BlockType type, Colour colour = 0) {
    return type << 24 | (colour & 0xFF) << 16 | (colour & 0xFF00) | colour >> 16;
}
constexpr Colour colour_of(Block block) {
    return (block & 0xFF) << 16 | (block & 0xFF00) | (block >> 16 & 0xFF);
}
constexpr BlockType type_of(Block block) { return BlockType(block >> 24 & 0x1F); }
constexpr bool is_solid(Block block) { return type_of(block) > WATER; }

struct Column {
    int32_t capacity;  // Of `blocks`; ours, in a field that readers skip.
    float moisture, warmth, fire;
    int32_t bottom;
    int32_t surface_less_8;
    Block* blocks;
    int32_t count;
};
AT(Column, bottom, 16);
AT(Column, blocks, 24);
SIZE(Column, 32);

// In 1/65536 of a block.
struct Position {
    int64_t x, y, z;
};

struct StaticObject {
    uint32_t type, unused_4;
    Position position;
    uint32_t orientation;
    float size[3];
    uint8_t closed, unused_49[343];
};
AT(StaticObject, orientation, 32);
AT(StaticObject, closed, 48);
SIZE(StaticObject, 392);

struct Spawn {
    uint8_t unused_0[16];
    Position position;
    uint8_t hostility;
    uint32_t type;
    uint8_t character_class, specialisation;
    uint32_t level;
    uint8_t unused_56[28];
    float yaw;
    uint8_t unused_88[4212];
    char name[16];
    uint8_t unused_4316[20];
};
AT(Spawn, type, 44);
AT(Spawn, level, 52);
AT(Spawn, yaw, 84);
AT(Spawn, name, 4300);
SIZE(Spawn, 4336);

struct Item {
    uint8_t type, sub_type, unused_2[10];
    uint8_t rarity, material, unused_14[2];
    int16_t level;
    uint8_t unused_18[262];
    Position position;
    float rotation, scale;
    uint8_t unused_312[16];
};
AT(Item, level, 16);
AT(Item, position, 280);
AT(Item, scale, 308);
SIZE(Item, 328);

struct Zone {
    uint8_t unused_0[12];
    Vector<StaticObject> static_objects;
    Vector<Spawn*> spawns;
    uint8_t unused_36[12];
    Vector<Item> items;
    uint8_t unused_60[36];
    int32_t x, y;
    uint8_t unused_104[64];
    Column* columns;  // x fastest
    uint8_t unused_172[28];
};
AT(Zone, spawns, 24);
AT(Zone, items, 48);
AT(Zone, x, 96);
AT(Zone, columns, 168);
SIZE(Zone, 200);
