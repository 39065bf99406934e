def build(toolchain):
    inputs = [toolchain.compile("castle.c"), toolchain.import_library("msvcrt.def")]
    return [toolchain.link("castle.dll", inputs, "/noentry")]
