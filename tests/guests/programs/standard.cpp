// Ordinary C++, on MinGW's real libstdc++, libgcc and libwinpthread DLLs.
#include <cmath>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <map>
#include <mutex>
#include <random>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <vector>

static std::map<std::string, std::string> settings{{"made", "before main"}};
static thread_local int depth = 1;

struct Noisy {
    const char *name;
    ~Noisy() { std::cout << "leaves " << name << '\n'; }
};

struct TooSteep : std::runtime_error {
    using runtime_error::runtime_error;
};

static void climb(int slope) {
    Noisy rope{"the rope"};
    if (slope > 90) throw TooSteep("a slope of " + std::to_string(slope));
    climb(slope * 2);
}

static void read_settings() {
    std::ifstream file("Data/world.ini");
    for (std::string line, key, value; std::getline(file, line);) {
        std::istringstream parts(line);
        if (std::getline(parts, key, '=') >> value) settings[key] = value;
    }
    for (const auto &[key, value] : settings) std::cout << key << ": " << value << std::endl;
    std::cout << std::boolalpha << std::ifstream("missing.ini").is_open() << '\n';
    std::ofstream("saved.txt") << std::setprecision(17) << std::stod(settings["scale"]) / 3 << '\n';
    std::cout << std::ifstream("saved.txt").rdbuf();
}

__declspec(dllexport) int main() {
    read_settings();
    try {
        try {
            climb(30);
        } catch (const std::exception &error) {
            std::cout << error.what() << ' ' << !!dynamic_cast<const TooSteep *>(&error) << '\n';
            throw;
        }
    } catch (const TooSteep &) {
        std::cout << "caught again\n";
    }
    try {
        std::vector<int>(2).at(5);
    } catch (const std::logic_error &error) {
        std::cout << error.what() << '\n';
    }
    std::mt19937_64 chance(7);
    std::vector<long double> sums(3);
    std::mutex lock;
    for (auto &sum : sums) {
        std::thread([&] {
            std::lock_guard held(lock);
            for (int step = 0; step < 50; step++) sum += std::sqrt(chance() % 1000003) * depth++;
        }).join();
        std::cout << std::setw(28) << std::setprecision(15) << sum << ' ' << depth << '\n';
    }
    return 0;
}
