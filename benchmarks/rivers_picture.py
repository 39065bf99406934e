"""The README's picture: a painted ridge before and after `rivers`, beside real land.

python -m benchmarks.rivers_picture N42E001.hgt.zip docs/images/rivers.jpg
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.mountains import Map
from benchmarks.mountains_picture import panel
from tgen.render import picture
from tgen.world import World


def paint_ridge(path: Path) -> None:
    """One stroke of a soft brush, in 8 bits, on a plain that dips into the sea."""
    y, x = np.indices((1024, 1024))
    across = y - 470 - 130 * np.sin((x - 100) / 190)
    stroke = np.exp(-((across / 190) ** 2) - ((x - 512) / 430) ** 4) * (0.9 + 0.1 * np.cos(x / 70))
    plain = 20 - 60 * (y / 1024 + 0.03 * np.sin(x / 90)).clip(0) ** 9
    Image.fromarray((230 * stroke + plain).clip(0, 255).round().astype(np.uint8)).save(path)


def shaded(world: World, post: str | None) -> Map:
    rows = [list(world.chunks([(x, y) for x in range(4)], post=post)) for y in range(4)]
    view = np.block([[picture.fine_view(chunk) for chunk in row] for row in rows])
    return picture.shade(view)[..., :3]


def main(tile: Path, output: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        paint_ridge(ridge := Path(folder, "ridge.png"))
        with World(heightmap=ridge, heightmap_scale=0.6, store=folder) as world:
            panels = [panel(shaded(world, None), "a painted ridge")]
            panels.append(panel(shaded(world, "rivers"), "--post rivers"))
        with World(heightmap=tile, heightmap_scale=0.05, store=folder) as world:
            panels.append(panel(shaded(world, None), "the Pyrenees, as they are"))
    Image.fromarray(np.hstack(panels)).save(output, quality=82, optimize=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
