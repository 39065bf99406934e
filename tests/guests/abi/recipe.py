def build(toolchain):
    host = toolchain.import_library("host.def", stdcall=True)
    library = toolchain.link("abi.dll", [toolchain.compile("abi.cpp"), host], "/noentry")
    inputs = [toolchain.compile("program.c"), toolchain.import_library("library.def")]
    return [library, toolchain.link("program.exe", inputs, "/entry:start", "/fixed")]
