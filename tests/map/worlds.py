"""Profiles for the map's tests, and what their terrain must be."""

import io
import json
from functools import partial

import numpy as np
from PIL import Image

from tests.support import GUESTS
from tgen import World
from tgen.cubeworld.entities import Spawn
from tgen.formats import tgc
from tgen.terrain import BlockType, Chunk
from tgen.tiles import Tiler
from tgen.tiles.scheme import Tile
from tgen.tiles.styles import Show, Style

SEED = 26879
WIDE_SEED = -(2**62) - 203
"""As a double it would lose its last bits."""
NULL_WRITE, SLOW = 65001, 65004
# The guest hangs in the next column.
BOUNDS = [0, 0, NULL_WRITE, 65535]
HOSTILE = '</script><img src=x onerror="window.broken=1"><b>bold</b>'
LANDMARK = (500, 600)


def hills_profile(folder, size, *, name=None, description="", bounds=BOUNDS, home=None):
    """The test guest's seamless hills, cut into chunks of `size`."""
    path = folder / f"hills-{size}.toml"
    path.write_text(
        f"""
        name = "{name or f"hills-{size}"}"
        description = {json.dumps(description)}
        binary.path = {json.dumps(str(GUESTS / "grid" / "grid.dll"))}
        memory.heap_mib = 16
        layout = {{ kind = "grid", at = "chunk", size = {size}, type = "f32" }}
        boot = [{{ call = "start", args = ["seed"], save = "manager" }}]
        generate = [{{ call = "hills", args = ["manager", "x", "y", {size}], save = "chunk" }}]
        world = {{ bounds = {bounds}, home = {home or bounds[:2]} }}
        """
    )
    return path


def wide_profile(folder):
    """The same hills, moved along x by the seed's lowest bits and by two options."""
    path = folder / "wide.toml"
    path.write_text(
        f"""
        name = "wide"
        binary.path = {json.dumps(str(GUESTS / "grid" / "grid.dll"))}
        memory.heap_mib = 16
        layout = {{ kind = "grid", at = "chunk", size = 32, type = "f32" }}
        boot = [{{ call = "start", args = ["seed % 512 + shift + era"], save = "manager" }}]
        generate = [{{ call = "hills", args = ["manager", "x", "y", 32], save = "chunk" }}]
        world = {{ bounds = [0, 0, 999, 999], home = [100, 200], seed_bits = 64 }}
        [options]
        shift = {{ default = 0, min = 0, max = 99, description = "Blocks to the west" }}
        era = {{ default = "old", choices = {{ old = 0, new = 1000, opensimplex2_smooth = 9 }} }}
        """
    )
    return path


def put_in_store(folder, profile, chunk, seed=SEED):
    with World(profile, seed, store=folder / "store") as world:
        world.store.write_chunk(
            world.source(None).world.identity, chunk.x, chunk.y, tgc.encode(chunk)
        )


def wave(at, half):
    return half - abs(at % (2 * half) - half)


def voxels_ground(x, y, seed=SEED):
    """The same for the voxel guest."""
    x += seed % 1024
    waves = wave(x, 64) + wave(y + x // 2, 32) + 2 * wave(x - y, 16) + wave(y, 128) // 2
    return 5 + waves // 4


def hills_height(x, y, seed=SEED):
    """The height at a block, by the formula in the guest's source."""
    u = x + seed
    eighths = wave(u, 512) + wave(y + u // 2, 256) + 2 * wave(u - y, 64)
    return (eighths + 3 * wave(y + wave(u, 32), 32) - 300) // 8


def landmark_chunk(x=LANDMARK[0], y=LANDMARK[1]):
    """A grey plain with red in the north-east, blue in the south-west, and a creature."""
    blocks = np.full((32, 32, 4), (128, 128, 128, BlockType.ROCK), np.uint8)
    blocks[2:10, 22:30] = (255, 0, 0, BlockType.ROOF)
    blocks[22:30, 2:10] = (0, 0, 255, BlockType.WOOD)
    creature = Spawn(
        type=1,
        position=((x * 32 + 24) << 16, (y * 32 + 20) << 16, 10 << 16),
        hostility=0,
        character_class=0,
        specialisation=0,
        level=7,
        yaw=0.0,
        name=HOSTILE,
        type_name="Wolf",
    )
    return Chunk(
        x=x,
        y=y,
        bottom=np.full((32, 32), 9, np.int32),
        count=np.ones((32, 32), np.int32),
        blocks=blocks.reshape(-1, 4),
        spawns=(creature,),
    )


def tile_of(world, z, x, y, tiler=None, post=None, layer="colour", show=Show.STORED, **rest):
    tiler = tiler or Tiler(world.backend, build_seconds=600)
    draw = partial(tiler.picture, world.source(post), Tile(z, x, y), Style(layer, show, **rest))
    return world.backend.loop.run(draw, world.backend.request())


def pixels_of(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGBA"))
