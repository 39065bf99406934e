import shutil
import sqlite3
from contextlib import closing

import pefile
from hypothesis import HealthCheck, settings

from tests.support import GUESTS

GRID = GUESTS / "grid" / "grid.toml"
STANDIN = GUESTS / "standin"
STEPS = GUESTS / "steps" / "steps.dll"

SOIL = (90, 60, 30, 6)
TOPS = [(10, 200, 20, 4), (230, 220, 150, 9), (250, 250, 255, 10)]
CREATURES = ["Elf", "Größter Drache 龍", "Cat"]
OBJECTS = ["Door", "Seven 7", "Windmill"]


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def make_game(folder, build):
    """A game folder that holds the stand-in and real SQLite files."""
    folder.mkdir(parents=True)
    shutil.copy(STANDIN / f"{build}.exe", folder / "Server.exe")
    models = {f"model-{n}-with-a-long-name.cub": top for n, top in enumerate(TOPS)}
    colours = {"colour0": (1, 1, 1, 1), "colour1": SOIL, "colour2": (2, 2, 2, 2)}
    names = {f"creature{n}": name.encode("utf-16-le") for n, name in enumerate(CREATURES, 1)}
    names |= {f"object{n}": name.encode("utf-16-le") for n, name in enumerate(OBJECTS, 1)}
    for name, blobs in {"data1.db": models | colours, "data4.db": names}.items():
        with closing(sqlite3.connect(folder / name)) as database, database:
            database.execute("CREATE TABLE blobs(key TEXT PRIMARY KEY, value BLOB)")
            scrambled = [(key, bytes(255 - byte for byte in blob)) for key, blob in blobs.items()]
            database.executemany("INSERT INTO blobs VALUES (?, ?)", scrambled)
    return folder


def msvc_rand(seed):
    """Visual C++'s rand, from its published constants."""
    while True:
        seed = (seed * 214013 + 2531011) % 2**32
        yield seed >> 16 & 0x7FFF


def export_address(binary, name):
    """At the preferred base, as a disassembler shows it."""
    pe = pefile.PE(binary)
    (symbol,) = (s for s in pe.DIRECTORY_ENTRY_EXPORT.symbols if s.name == name.encode())
    return pe.OPTIONAL_HEADER.ImageBase + symbol.address


def steps_profile(folder, steps, top="", layout='size = 3\ntype = "f64"'):
    """A profile of the steps guest, whose grid is its `seen` array."""
    path = folder / "steps.toml"
    path.write_text(
        f"name = \"steps\"\n{top}\n[binary]\npath = '{STEPS}'\n{steps}\n"
        f'[layout]\nkind = "grid"\nat = "address({export_address(STEPS, "seen")})"\n{layout}\n'
    )
    return path
