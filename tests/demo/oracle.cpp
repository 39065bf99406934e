// Runs the demo's source on this machine, with no emulator: `oracle SEED X Y [X Y ...]`.
// For each zone it writes a line of JSON, then int32 bottoms, int32 counts and the blocks.
#include <stdio.h>

#include "manager.h"
#include "zone.h"

// Visual C++'s generator, in place of this system's.
static uint32_t rand_state = 1;
void srand(unsigned seed) { rand_state = seed; }
int rand() {
    rand_state = rand_state * 214013 + 2531011;
    return rand_state >> 16 & 0x7FFF;
}

static double number(const char* text) {
    double value = 0;
    sscanf(text, "%lf", &value);
    return value;
}

static void print_name(const NameMap& names, uint32_t key) {
    const NameMap::Node* node = names.head->parent;
    while (node->key != key) node = key < node->key ? node->left : node->right;
    const WideString& name = node->name;
    printf("\"type_name\": \"");
    for (auto* c = name.capacity > 7 ? name.long_text : name.short_text; *c; c++) putchar(*c);
    printf("\", ");
}

static void print_start(const char* list, uint32_t type, Position at) {
    printf("[\"%s\", {\"type\": %u, \"position\": [%lld, %lld, %lld], ", list, type,
           (long long)at.x, (long long)at.y, (long long)at.z);
}

static void print_entities(const Manager& manager, const Zone& zone) {
    printf("[");
    for (const StaticObject& o : zone.static_objects) {
        print_start("static_objects", o.type, o.position);
        print_name(manager.furniture_names, o.type);
        printf("\"orientation\": %u, \"size\": [%f, %f, %f], \"closed\": %s}], ", o.orientation,
               o.size[0], o.size[1], o.size[2], o.closed ? "true" : "false");
    }
    for (const Spawn* s : zone.spawns) {
        print_start("spawns", s->type, s->position);
        print_name(manager.creature_names, s->type);
        printf(
            "\"hostility\": %d, \"character_class\": %d, \"specialisation\": %d, "
            "\"level\": %u, \"yaw\": %f, \"name\": \"%s\"}], ",
            s->hostility, s->character_class, s->specialisation, s->level, s->yaw, s->name);
    }
    for (const Item& i : zone.items) {
        print_start("items", i.type, i.position);
        printf(
            "\"sub_type\": %d, \"rarity\": %d, \"material\": %d, \"level\": %d, "
            "\"rotation\": %f, \"scale\": %f}], ",
            i.sub_type, i.rarity, i.material, i.level, i.rotation, i.scale);
    }
    printf("null]\n");
}

// A place such as 32803.5 gives a zone that lies across the borders of the real ones.
static const Zone* zone_at(Manager& manager, double x, double y) {
    if (x != int(x) || y != int(y)) return make_zone(x * ZONE_SIDE, y * ZONE_SIDE);
    manager.generate_zone(x, y);
    return manager.get_sector_chunk_data(int64_t(x) + (int64_t(y) << 32));
}

int main(int count, char** arguments) {
    Manager* manager = create_world(number(arguments[1]));
    for (int i = 2; i + 1 < count; i += 2) {
        const Zone& zone = *zone_at(*manager, number(arguments[i]), number(arguments[i + 1]));
        const Column *first = zone.columns, *last = first + ZONE_SIDE * ZONE_SIDE;
        print_entities(*manager, zone);
        for (auto* column = first; column < last; column++) fwrite(&column->bottom, 4, 1, stdout);
        for (auto* column = first; column < last; column++) fwrite(&column->count, 4, 1, stdout);
        for (auto* column = first; column < last; column++)
            fwrite(column->blocks, 4, column->count, stdout);
    }
}
