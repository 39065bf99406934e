/* tests/loading builds these guests with MinGW. Each reports through terrain(x, y)'s first cell. */
#define EXPORT __declspec(dllexport)
#define IMPORT __declspec(dllimport)

#define TERRAIN(value)                  \
    EXPORT int *terrain(int x, int y) { \
        static int cell;                \
        cell = (value);                 \
        return &cell;                   \
    }
