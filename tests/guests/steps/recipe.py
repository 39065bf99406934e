def build(toolchain):
    inputs = [toolchain.compile("steps.c"), toolchain.import_library("user32.def", stdcall=True)]
    # The heap stands at this base, so the guest is always relocated.
    return [toolchain.link("steps.dll", inputs, "/noentry", "/base:0x20000000")]
