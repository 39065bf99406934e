#include "preview.h"

#include "ground.h"
#include "trees.h"

namespace {

constexpr int CELL = Sites::SPAN;

// From this step on a lake is one cell at most, and finding sites costs as much as all the rest.
constexpr int STEP_WITHOUT_SITES = 64;

// Lower land seldom has cliffs, so its slope is not worth two more samples.
constexpr int LOWEST_CRAGS = 36 * BLOCK;

// The land with its sites. It keeps one row of them, so go row by row.
class Landscape {
public:
    Landscape(int x0, int x1, bool with_sites)
        : first(x0 / CELL),
          count(with_sites ? x1 / CELL - first + 1 : 0),
          sites(allocate<Site>(count + 1)) {}

    void move_to(int y) {
        if (y / CELL == row) return;
        row = y / CELL;
        for (int i = 0; i < count; i++) sites[i] = site_in(first + i, row);
    }

    Land at(int x, int y) const {
        Land land = surface_at(x, y);
        if (count) sites[x / CELL - first].reshape(land, x, y);
        return land;
    }

private:
    const int first, count;
    Site* const sites;
    int row = -1;
};

Colour colour_at(const Landscape& landscape, const Land& land, int x, int y) {
    int slope = 0;
    if (land.height > LOWEST_CRAGS)
        slope = slope_of(landscape.at(x + 2, y).height - land.height,
                         landscape.at(x, y + 2).height - land.height);
    Block top = top_block(land, x, y, slope);
    return type_of(top) == ROCK ? colour_of(top) : under_trees(land, colour_of(top));
}

}  // namespace

Preview* preview_land(int x0, int y0, int step, int columns, int rows) {
    int cells = columns * rows;
    Preview* preview = allocate<Preview>();
    *preview = {allocate<int16_t>(cells), allocate<int16_t>(cells), allocate<Colour>(cells),
                allocate<uint8_t>(cells), allocate<uint8_t>(cells), allocate<uint8_t>(cells)};

    Landscape landscape(x0, x0 + (columns - 1) * step + 2, step < STEP_WITHOUT_SITES);
    for (int j = 0, cell = 0; j < rows; j++) {
        int y = y0 + j * step;
        landscape.move_to(y);
        for (int i = 0; i < columns; i++, cell++) {
            int x = x0 + i * step;
            Land land = landscape.at(x, y);
            preview->ground[cell] = land.ground();
            preview->water_level[cell] = land.water >> 8;
            preview->colours[cell] = colour_at(landscape, land, x, y);
            preview->biomes[cell] = biome_of(land);
            preview->waters[cell] = water_of(land);
            preview->inland[cell] = scale(100, land.inland);
        }
    }
    return preview;
}

Vector<Landmark>* find_landmarks(int x, int y, int columns, int rows) {
    auto* found = allocate_zeroed<Vector<Landmark>>();
    for (int j = y / CELL; j <= (y + rows - 1) / CELL; j++) {
        for (int i = x / CELL; i <= (x + columns - 1) / CELL; i++) {
            Site site = site_in(i, j);
            if (site.kind != Site::NONE) found->append() = {site.x, site.y, site.z, site.kind};
        }
    }
    return found;
}
