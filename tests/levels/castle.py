"""What tests/guests/castle/castle.c makes, worked out again from its rules."""

from types import SimpleNamespace

import numpy as np

from tests.layouts import world
from tests.support import GUESTS
from tgen.generator import Generator, load_profile

PROFILE = GUESTS / "castle" / "castle.toml"
ROCK, FLOOR, WELL, PASSAGE = range(4)
NAMES = ("chest", "iron key", "<b>shrine</b>")


def floor_of(seed, number):
    """Its lists run from the last that was made, as the guest's do."""

    def roll(which, sides):
        return ((seed + 977 * number + 131 * which) * 0x9E3779B1 % 2**32 >> 16) % sides

    count = 2 + number
    tiles = np.zeros((13 + roll(1, 6), 12 * count + roll(0, 5)), np.uint8)
    tiles[4, 1 : 12 * (count - 1) + 2] = PASSAGE
    found = {"halls": [], "things": [], "torches": []}
    for parent, n in enumerate(reversed(range(count))):
        x, y, width, height = 1 + 12 * n, 1 + roll(10 + n, 4), 5 + roll(20 + n, 5), 5 + n % 3
        tiles[y : y + height, x : x + width] = FLOOR
        tiles[y + 2, x + 3] = WELL if roll(30 + n, 2) else FLOOR
        found["halls"].append({"position": [x, y], "width": width, "height": height})
        found["things"] += [
            {"position": [x + 4 - 2 * k, y + 4], "name": NAMES[(n + k) % 3], "parent": parent}
            for k in range(roll(40 + n, 3))
        ]
        corners = [[x, y], [x + width - 1, y]][: n % 3]
        found["torches"] += [{"position": each, "parent": parent} for each in corners]
    found["stairs"] = [
        {"position": [1 + 12 * (count - 1), 5], "to": number + 1},
        {"position": [1, 5], "to": number - 1},
    ]
    wells = np.argwhere(tiles == WELL).tolist()
    found["wells"] = [{"position": [x, y], "tile_name": "well"} for y, x in wells]
    return SimpleNamespace(tiles=tiles, entities=found, origin=[1000 * number, -500])


def changed(folder, *changes):
    return world.changed(
        folder, PROFILE, ('"castle.dll"', f"'{PROFILE.with_suffix('.dll')}'"), *changes
    )


def level_of(profile=PROFILE, seed=7, number=2, **more):
    with Generator(load_profile(profile).with_options({"number": number}), seed, **more) as made:
        return made.chunk(0, 0)
