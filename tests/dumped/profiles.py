"""Profiles for the threaded program."""

SETS_THE_SEED = """
[[boot]]
write = "world + 8"
value = "i32(seed)"
"""
TEMPLATE = """
name = "threaded"
{top}
[dump]
path = '{path}'
{dump}
[world]
bounds = [-1000, -1000, 1000, 1000]

[[boot]]
value = "instance('World')"
save = "world"
{boot}
[[generate]]
call = "vtable('World', 2)"
this = "world"
args = ["x", "y", "f64(0.5)"]
save = "heights"

[layout]
kind = "grid"
at = "heights"
size = 16
type = "i32"

[layout.entities.trees]
vector = "world + 16"
pointers = true
size = 12
coordinates = "chunk"
fields = {{ x = {{ at = 0, type = "i32" }}, y = {{ at = 4, type = "i32" }} }}
{more}
"""


def write_profile(folder, path, *, top="", dump="", boot=SETS_THE_SEED, more=""):
    file = folder / "threaded.toml"
    file.write_text(TEMPLATE.format(path=path, top=top, dump=dump, boot=boot, more=more))
    return file
