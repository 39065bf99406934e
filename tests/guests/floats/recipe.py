def build(toolchain):
    flags = ("/noentry", "/export:terrain")
    return [toolchain.link("floats.dll", [toolchain.compile("floats.cpp")], *flags)]
