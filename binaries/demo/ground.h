// Turns the land into columns of blocks: rock, soil, cover and water.
#pragma once
#include "canvas.h"
#include "survey.h"

// Steeper ground is bare rock.
constexpr int CLIFF = BLOCK * 5 / 4;

void lay_ground(const Survey& survey, Canvas& canvas);
