#include "grid.h"

/* With no dllimport, MinGW's start-up must unprotect the code and write the address into it. */
extern int octaves;

TERRAIN(octaves * 100 + x)
