def build(toolchain):
    return [toolchain.link("voxels.dll", [toolchain.compile("voxels.c")], "/noentry")]
