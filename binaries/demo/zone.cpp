#include "zone.h"

#include "buildings.h"
#include "ground.h"
#include "life.h"
#include "trees.h"

Zone* make_zone(int x0, int y0) {
    Zone* zone = allocate_zeroed<Zone>();
    zone->x = x0 / ZONE_SIDE;
    zone->y = y0 / ZONE_SIDE;
    zone->columns = allocate<Column>(ZONE_SIDE * ZONE_SIDE);

    Survey survey(x0, y0);
    Canvas canvas{*zone, x0, y0};
    srand(hash(x0, y0, WILDLIFE));
    lay_ground(survey, canvas);
    plant_trees(survey, canvas);
    for (const Site& site : survey.sites) build(site, canvas);
    scatter_life(survey, canvas);
    return zone;
}
