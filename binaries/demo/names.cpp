#include "names.h"

namespace {

using Node = NameMap::Node;

constexpr const char* CREATURE_NAMES[] = {
    "Villager",  "Sheep", "Horse",    "Deer", "Boar",   "Wolf",        "Mountain goat",
    "Snow hare", "Camel", "Scorpion", "Crab", "Parrot", "Cave spider", "Skeleton",
};
constexpr const char* FURNITURE_NAMES[] = {
    "Door", "Chest", "Bed", "Table", "Lantern", "Campfire", "Altar",
};

void assign(WideString& string, const char* text) {
    while (text[string.length]) string.length++;
    char16_t* letters = string.short_text;
    string.capacity = string.length | 7;
    if (string.capacity > 7) letters = string.long_text = allocate<char16_t>(string.capacity + 1);
    for (uint32_t i = 0; i <= string.length; i++) letters[i] = text[i];
}

// A balanced tree of `count` nodes in key order. Only a partly filled last level is red.
Node* link(Node* nodes, int count, Node* parent, Node* head, int full_levels) {
    if (count == 0) return head;
    Node* root = nodes + count / 2;
    root->parent = parent;
    root->is_black = full_levels > 0;
    root->left = link(nodes, count / 2, root, head, full_levels - 1);
    root->right = link(root + 1, (count - 1) / 2, root, head, full_levels - 1);
    return root;
}

template <int count>
NameMap make_map(const char* const (&names)[count]) {
    Node* head = allocate_zeroed<Node>(count + 1);
    Node* nodes = head + 1;
    for (int key = 0; key < count; key++) {
        nodes[key].key = key;
        assign(nodes[key].name, names[key]);
    }
    int full_levels = 0;
    while ((2 << full_levels) - 1 <= count) full_levels++;
    head->is_head = head->is_black = true;
    head->left = nodes;
    head->right = nodes + count - 1;
    head->parent = link(nodes, count, head, head, full_levels);
    return {head, count};
}

}  // namespace

NameMap name_creatures() { return make_map(CREATURE_NAMES); }
NameMap name_furniture() { return make_map(FURNITURE_NAMES); }
