def build(toolchain):
    # The heap stands at this base, so the guest is always relocated.
    inputs = [toolchain.compile("loops.c")]
    return [toolchain.link("loops.dll", inputs, "/noentry", "/base:0x20000000")]
