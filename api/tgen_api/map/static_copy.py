"""A copy of the map for one area, as a folder that any file host can serve."""

import shutil
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tgen.files import new_folder
from tgen.terrain import Chunk
from tgen.terrain.areas import Area
from tgen.tiles.folder import write_tile_folder
from tgen.tiles.legend import PostLegend
from tgen.world import World
from tgen_api.map.client_module import client_module
from tgen_api.map.libraries import library, static_files
from tgen_api.map.page import MODULES, render_page
from tgen_api.routes.status import describe


def export_map(
    world: World,
    area: Area,
    folder: Path,
    *,
    post: str | None = None,
    meshes: bool = True,
    progress: Callable[[str, int, int], object] = lambda *_: None,
) -> None:
    """Write the map of `area`, which lies within the world."""
    with new_folder(folder) as partial:
        chunks = (_write_layers(chunk, partial) for chunk in world.chunks(area, post=post))
        size = world.profile.chunk_size
        write_tile_folder(chunks, area.count, size, partial, meshes=meshes, progress=progress)
        used = tuple(f"vendor/{library(name).folder}" for name in MODULES)
        for name, path in static_files().items():
            if name.startswith("vendor/") and not name.startswith(used):
                continue
            (partial / "static" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, partial / "static" / name)
        if meshes:
            (partial / "v1").mkdir()
            (partial / "v1" / "tgc.js").write_bytes(client_module())
        page = render_page(_describe(world, area, post, meshes))
        (partial / "index.html").write_bytes(page.encode())


def _write_layers(chunk: Chunk, folder: Path) -> Chunk:
    """For the read-out: the ground, and each layer at its own resolution, as zlib of
    little-endian float64."""
    maps = {"ground": chunk.ground} | {name: each.values for name, each in chunk.layers.items()}
    for name, values in maps.items():
        path = folder / "chunks" / str(chunk.x) / f"{chunk.y}.layer-{name}.bin"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(zlib.compress(values.astype("<f8").tobytes(), 3))
    return chunk


def _describe(world: World, area: Area, post: str | None, meshes: bool) -> dict[str, Any]:
    """What the page would otherwise learn from /v1/profiles, and which chunks there are."""
    chunks, spec = list(area), world.source(post).world
    served = describe(world).model_dump(mode="json") | {"bounds": area.bounds, "home": chunks[0]}
    catalogue = {
        "profiles": [served],
        "default_post": spec.post_name,
        "post_processors": [PostLegend.of(spec.post).model_dump()] if spec.post else [],
        "formats": ["tgc", "glb"] if meshes else [],
    }
    return {"catalogue": catalogue, "chunks": chunks}
