// Trees, cacti and bushes.
#pragma once
#include "canvas.h"
#include "survey.h"

void plant_trees(const Survey& survey, Canvas& canvas);
