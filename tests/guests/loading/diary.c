/* The DLL in which the others note that they started. */
#include <string.h>
#include "grid.h"

EXPORT char diary[2000];
EXPORT void note(const char *word) { strcat(strcat(diary, word), " "); }
EXPORT char *text(void) { return diary; }
