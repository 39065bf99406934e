// What Visual C++'s start-up code gives a Windows program. Other builds leave this file out.

using Initializer = void (*)();

extern "C" {
int _fltused;

// The linker sorts the compiler's static initializers (.CRT$XCU) between these two.
[[gnu::section(".CRT$XCA")]] extern const Initializer initializers_start[] = {nullptr};
[[gnu::section(".CRT$XCZ")]] extern const Initializer initializers_end[] = {nullptr};

// There is nothing to play: demo.toml runs the initializers and calls the generator itself.
int entry() { return 0; }
}
