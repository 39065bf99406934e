def build(toolchain):
    inputs = [toolchain.compile("grid.c"), toolchain.import_library("msvcrt.def")]
    return [toolchain.link("grid.dll", inputs, "/noentry")]
