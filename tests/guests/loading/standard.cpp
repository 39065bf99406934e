// Needs MinGW's three DLLs: streams and exceptions from libstdc++, a lock from libwinpthread,
// and unwinding from libgcc.
#include <map>
#include <mutex>
#include <sstream>
#include <stdexcept>
#include "grid.h"

static std::map<std::string, int> heights{{"7,3", 30}};
static std::mutex lock;

static int look_up(int x, int y) {
    std::lock_guard<std::mutex> held(lock);
    std::ostringstream key;
    key << x << ',' << y;
    try {
        return heights.at(key.str());
    } catch (const std::out_of_range &) {
        return -static_cast<int>(key.str().size());
    }
}

extern "C" TERRAIN(look_up(x, y))
