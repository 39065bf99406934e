"""The world of tests/guests/voxels, worked out apart from it, and profiles to read it with."""

import re

import numpy as np

from tests.support import GUESTS
from tgen.generator import Generator, load_profile

GUEST = GUESTS / "voxels"
VOXELS, FINITE = GUEST / "voxels.toml", GUEST / "finite.toml"
SEED = 77
AIR, STONE, GRASS, SAND, BEDROCK, WATER, LAVA = 0, 1, 2, 4, 7, 8, 10
WOOD, LEAVES, ORE, PLANKS = 17, 18, 99, 120


def ground(x, y):
    def wave(at, half):
        return half - abs(at % (2 * half) - half)

    x = x + SEED
    waves = wave(x, 64) + wave(y + x // 2, 32) + 2 * wave(x - y, 16) + wave(y, 128) // 2
    return 5 + waves // 4


def heights(left, top, side):
    y, x = np.mgrid[top : top + side, left : left + side]
    return ground(x, y)


def trees(left, top, side):
    y, x = np.mgrid[top : top + side, left : left + side]
    found = (x % 16 == 0) & (y % 16 == 9) & (ground(x, y) > 20)
    return list(zip(x[found].tolist(), y[found].tolist(), strict=True))


def biomes(left, top, side):
    return np.searchsorted([15, 20, 35], heights(left, top, side)[::4, ::4])


def voxels(left, top, side, height=64):
    """[z, y, x]. Painted layer on layer, where the guest decides block by block."""
    z, y, x = np.mgrid[:height, top : top + side, left : left + side]
    level, ids = ground(x, y), np.zeros(z.shape, int)
    for tree_x, tree_y in trees(left - 2, top - 2, side + 4):
        up = z - ground(tree_x, tree_y)
        ids[(abs(x - tree_x) <= 2) & (abs(y - tree_y) <= 2) & (up >= 5) & (up < 8)] = LEAVES
        ids[(x == tree_x) & (y == tree_y) & (up < 6)] = WOOD
    ids[((x - 36) % 64 < 5) & ((y - 32) % 64 < 4) & (z < level + 3)] = PLANKS
    ids = np.where(z <= 15, np.where(x % 128 < 8, LAVA, WATER), ids)
    ids = np.where(z < level, np.where(level <= 17, SAND, GRASS), ids)
    ids = np.where(z < level - 1, np.where((7 * x + 3 * y + 5 * z) % 32, STONE, ORE), ids)
    tunnel = (y % 64 < 3) & (level > 12)
    ids[tunnel & (z == 3)], ids[tunnel & (z > 3) & (z < 6)], ids[0] = LAVA, AIR, BEDROCK
    return ids


def changed(folder, profile, *changes):
    """A copy of one of the guest's profiles, with each (old, new) replaced."""
    text = profile.read_text().replace('"voxels.dll"', f"'{GUEST / 'voxels.dll'}'")
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    (folder / "world.toml").write_text(text, encoding="utf-8")
    return folder / "world.toml"


def with_steps(folder, steps, layout, bounds=(-64, -64, 63, 63)):
    """The guest and its palette, with other steps and other keys of the voxels layout."""
    text = changed(folder, VOXELS, ("-64, -64, 63, 63", str(bounds)[1:-1]), ("home = [2, 2]", ""))
    text = text.read_text()
    start, palette = re.match(r"(.*?\[\"seed\"\]).*(\[layout.blocks.*?\n\n)", text, re.S).groups()
    parts = start, steps, '[layout]\nkind = "voxels"', layout, palette
    (folder / "world.toml").write_text("\n".join(parts))
    return folder / "world.toml"


def chunks(path, *places, engine="auto"):
    with Generator(load_profile(path), SEED, engine=engine) as generator:
        return [generator.chunk(*place) for place in places]
