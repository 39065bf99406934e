/* Loads a DLL twice, frees it twice, and loads it again. */
#include <stdio.h>
#include <windows.h>

void note(const char *word);
char *text(void);

static HMODULE visit(void) {
    HMODULE late = LoadLibraryA("late.dll");
    note((char[2]){'0' + ++*(int *)GetProcAddress(late, "visits")});
    return late;
}

int main(void) {
    visit();
    HMODULE late = visit();
    FreeLibrary(late), FreeLibrary(late);
    visit();
    puts(text());
    return fflush(stdout);
}
