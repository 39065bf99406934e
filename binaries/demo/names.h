// The kinds of things in the world, and the maps that give their names.
#pragma once
#include "layout.h"

enum Creature : uint32_t {
    VILLAGER,
    SHEEP,
    HORSE,
    DEER,
    BOAR,
    WOLF,
    MOUNTAIN_GOAT,
    SNOW_HARE,
    CAMEL,
    SCORPION,
    CRAB,
    PARROT,
    CAVE_SPIDER,
    SKELETON,
};
enum Furniture : uint32_t { DOOR, CHEST, BED, TABLE, LANTERN, CAMPFIRE, ALTAR };
enum ItemType : uint8_t { HERB = 1, MUSHROOM, SHELL, GEM, COIN };

// Visual C++'s std::wstring.
struct WideString {
    union {
        char16_t short_text[8];
        char16_t* long_text;
    };
    uint32_t length, capacity;
};
SIZE(WideString, 24);

// Visual C++'s std::map<uint32_t, std::wstring>: a red-black tree whose missing children are the
// head. The head's parent is the root; its left and right are the first and last nodes.
struct NameMap {
    struct Node {
        Node *left, *parent, *right;
        bool is_black, is_head;
        uint32_t key;
        WideString name;
    };
    Node* head;
    uint32_t size;
};
AT(NameMap::Node, key, 16);

NameMap name_creatures();
NameMap name_furniture();
