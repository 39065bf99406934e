"""The picture that heads docs/erosion.md: raw, `erode` and `mountains` beside real land.

python -m benchmarks.mountains_picture N42E001.hgt.zip docs/images/mountains.jpg
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from benchmarks.mountains import Map, real_tile
from tests import outside
from tgen.neural.mountains.filters import around, blur
from tgen.render import picture
from tgen.terrain import Chunk
from tgen.terrain.height_blocks import blocks_by_height
from tgen.world import Service, Settings

Area = list[list[Chunk]]

WIDTH, ACROSS = 480, 3
CORNERS = {"libtcod": (32802, 32803), "demo": (32803, 32802), "fastnoiselite": (1, 0)}
POSTS = (None, "erode", "mountains")


def columns(area: Area) -> Map:
    return np.block([[picture.top_view(chunk) for chunk in row] for row in area])


def grey(area: Area) -> Map:
    ground = np.block([[chunk.ground for chunk in row] for row in area])
    down, across = np.gradient(around(blur, ground.astype(np.float32), 1))
    light = (0.55 * (across + down) + 0.63) / np.sqrt(1 + across**2 + down**2)
    shades = (45 + 205 * light).clip(20, 255).astype(np.uint8)
    return np.where(ground[..., None] > 0, shades[..., None], np.array([96, 132, 168], np.uint8))


def colour(area: Area) -> Map:
    return picture.shade(columns(area))[..., :3]


def flow(area: Area) -> Map:
    return np.vstack([np.hstack([c.layers["flow"].colours(c.size) for c in row]) for row in area])


def oblique(area: Area) -> Map:
    """From the south, 35° above the horizon, without perspective."""
    pixels, heights = colour(area)[::-1], columns(area)["height"].clip(1)[::-1]
    tall = len(heights) * 2 // 3
    skyline = np.maximum.accumulate(np.arange(len(heights))[:, None] * 0.57 + heights * 0.82)
    rows = np.arange(tall)[::-1] + 50
    seen = np.stack([np.searchsorted(line, rows) for line in skyline.T], axis=1)
    sky = np.full((1, *pixels.shape[1:]), (205, 222, 240), np.uint8)
    return np.take_along_axis(np.concatenate((pixels, sky)), seen[..., None], axis=0)


def real_area(path: Path) -> Area:
    """23 km of the tile, in blocks of 30 m, with the colours of a grid."""
    part = Image.fromarray(real_tile(path)[330:586, 300:556].astype(np.float32))
    part = part.resize((256 * ACROSS, 256 * ACROSS), Image.Resampling.BICUBIC)
    height = (3 * np.asarray(part)).astype(np.int32)
    blocks = blocks_by_height(height * 3 // 2 - 25, None).reshape(-1, 4)
    return [[Chunk(x=0, y=0, bottom=height - 1, count=np.ones_like(height), blocks=blocks)]]


def panel(pixels: Map, label: str) -> Map:
    tall = WIDTH * len(pixels) // pixels.shape[1]
    image = Image.fromarray(pixels).resize((WIDTH, tall), Image.Resampling.LANCZOS)
    font = ImageFont.load_default(17)
    ImageDraw.Draw(image).text((8, 5), label, "white", font, stroke_width=2, stroke_fill="black")
    return np.pad(np.asarray(image), ((2, 2), (2, 2), (0, 0)), constant_values=255)


def main(tile: Path, output: Path) -> None:
    outside.fastnoiselite()  # type: ignore[no-untyped-call]
    game = outside.libtcod().parent  # type: ignore[no-untyped-call]
    with Service(Settings.load(profile=list(CORNERS), game=game, seed=26879)) as service:

        def area(name: str, post: str | None) -> Area:
            (x, y), world, span = CORNERS[name], service.world(name), range(ACROSS)
            return [list(world.chunks([(x + i, y + j) for i in span], post=post)) for j in span]

        def row(name: str, draw: Callable[[Area], Map], last: Map, label: str) -> Map:
            three = [panel(draw(area(name, post)), f"{name}, {post or 'raw'}") for post in POSTS]
            return np.hstack([*three, panel(last, label)])

        real, strong = real_area(tile), area("demo", "mountains:2")
        rows = [
            row("libtcod", grey, grey(real), "the Pyrenees"),
            row("libtcod", colour, colour(real), "the Pyrenees"),
            row("fastnoiselite", oblique, oblique(real), "the Pyrenees"),
            row("demo", colour, flow(area("demo", "mountains")), "its flow layer"),
            row("demo", oblique, oblique(strong), "demo, mountains:2"),
        ]
    Image.fromarray(np.vstack(rows)).save(output, quality=72, optimize=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
