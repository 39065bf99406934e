"""Whole programs in a folder with their data, to run under tgen and under Wine."""

import random
import shutil

from tests import wine32
from tgen.generator import Generator, load_profile

SETTINGS = (
    b"; made by Notepad\r\n[Terrain]\r\nsea = 63\r\nscale=1.25\r\nname = 'Two Lakes' \r\n"
    b"mask=0x1F\r\ndeep=-12 blocks\r\n\r\n[other]\r\na=\xe9\x80\nlast\x1ahidden"
)
DATA = {"data/World.ini": SETTINGS, "data/big.bin": random.Random(0).randbytes(200_000)}


def write_data(folder):
    (folder / "data").mkdir(exist_ok=True)
    for name, content in DATA.items():
        (folder / name).write_bytes(content)


def under_wine(program):
    """It runs in a copy of its folder, since under Wine it really writes."""
    copy = shutil.copytree(program.parent, program.parent.with_name(f"{program.parent.name}-wine"))
    return wine32.run(copy / program.name)


def under_tgen(program, engine, *, call="main", boot='[[boot]]\nstart = "main"'):
    """What each of two chunks prints, with every DLL and data file in the folder listed."""
    folder = program.parent
    listed = [f'[[library]]\npath = "{file.name}"' for file in folder.glob("*.dll")]
    listed += [f'[[data]]\npath = "{name}"' for name in DATA if (folder / name).exists()]
    lines = [
        f'name = "program"\nthreads = "at-once"\n[binary]\npath = "{program.name}"',
        *listed,
        f'{boot}\n[[generate]]\ncall = "{call}"',
        '[layout]\nkind = "grid"\nat = "alloc(4)"\nsize = 1\ntype = "i32"',
    ]
    (folder / "profile.toml").write_text("\n".join(lines))
    with Generator(load_profile(folder / "profile.toml"), 1, engine=engine) as generator:
        for x in range(2):
            generator.chunk(x, 0)
            # The C++ library asks which CPU it is on, and that moves a guest off the real one.
            may_move = engine == "native" and any(folder.glob("libstdc++*"))
            assert generator.machine.engine in ({engine, "wasm"} if may_move else {engine})
            yield generator.machine.output.decode("latin-1")
