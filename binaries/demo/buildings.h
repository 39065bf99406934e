// What stands on each site.
#pragma once
#include "canvas.h"
#include "sites.h"

void build(const Site& site, Canvas& canvas);
