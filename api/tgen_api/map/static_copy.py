"""A copy of the map for one area, as a folder that any file host can serve."""

import secrets
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tgen.errors import InputError
from tgen.terrain import Chunk
from tgen.terrain.areas import Area
from tgen.tiles import PostLegend, write_tile_folder
from tgen.world import World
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
    with _new_folder(folder) as partial:
        chunks = (_write_layers(chunk, partial) for chunk in world.chunks(area, post=post))
        size = world.profile.chunk_size
        write_tile_folder(chunks, area.count, size, partial, meshes=meshes, progress=progress)
        used = tuple(f"vendor/{library(name).folder}" for name in MODULES)
        for name, path in static_files().items():
            if name.startswith("vendor/") and not name.startswith(used):
                continue
            (partial / "static" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, partial / "static" / name)
        page = render_page(_describe(world, area, post, meshes))
        (partial / "index.html").write_bytes(page.encode())


def _write_layers(chunk: Chunk, folder: Path) -> Chunk:
    """For the read-out: each layer at its own resolution, as zlib of little-endian float64."""
    for name, layer in chunk.layers.items():
        path = folder / "chunks" / str(chunk.x) / f"{chunk.y}.layer-{name}.bin"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(zlib.compress(layer.values.astype("<f8").tobytes(), 3))
    return chunk


def _describe(world: World, area: Area, post: str | None, meshes: bool) -> dict[str, Any]:
    """What the page would otherwise learn from /v1/profiles, and which chunks there are."""
    chunks, spec = list(area), world.source(post).world
    served = describe(world).model_dump(mode="json") | {"bounds": area.bounds, "home": chunks[0]}
    catalogue = {
        "profiles": [served],
        "default_post": spec.post_name,
        "post_processors": [PostLegend.of(spec.post).model_dump()] if spec.post else [],
        "formats": ["glb"] if meshes else [],
    }
    return {"catalogue": catalogue, "chunks": chunks}


@contextmanager
def _new_folder(folder: Path) -> Iterator[Path]:
    """A folder to fill, which appears at `folder` whole or not at all."""
    folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Remove it, or name another.")
    if not folder.parent.is_dir():
        raise InputError(f"There is no folder {folder.parent}. Create it first.")
    # An existing folder may be a mount or the working directory, so it is filled, not replaced.
    existing = folder.exists()
    partial = (folder if existing else folder.parent) / f".{secrets.token_hex(8)}.part"
    partial.mkdir()
    try:
        yield partial
        if existing:
            for entry in list(partial.iterdir()):
                entry.rename(folder / entry.name)
        else:
            partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
