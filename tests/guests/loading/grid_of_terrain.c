/* The very shape that a starting profile guesses. */
__declspec(dllimport) int *terrain(int x, int y);

__declspec(dllexport) float *generate(int seed, int x, int y) {
    static float height;
    height = seed + *terrain(x, y);
    return &height;
}
