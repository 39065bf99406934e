// Trees, cacti and bushes.
#pragma once
#include "canvas.h"
#include "survey.h"

// The ground and what grows on it, as one colour from afar.
Colour under_trees(const Land& land, Colour ground);

void plant_trees(const Survey& survey, Canvas& canvas);
