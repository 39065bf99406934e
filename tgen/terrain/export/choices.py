"""From a file's name and the options to the right writer, refusing early what cannot work."""

from pathlib import Path

from tgen.errors import InputError
from tgen.terrain.areas import Area
from tgen.terrain.export.feed import Feed
from tgen.terrain.export.heightmap import export_heightmap
from tgen.terrain.export.model import export_model
from tgen.terrain.export.raster import export_picture
from tgen.terrain.layers import HEIGHT_LAYERS, choose_layer

_MODELS = (".vox", ".qb", ".glb")
_RASTERS = (".png", ".r16")


def export_area(
    feed: Feed,
    area: Area,
    path: Path,
    *,
    layer: str | None = None,
    target: str | None = None,
    solid: bool = False,
) -> list[Path]:
    """Write the part of `area` that lies in the world, whole or not at all. Gives the files made.

    `layer` is "colour", "height", "ground" or one of the world's own. `target` sizes a heightmap
    for "unity", "unreal" or "godot". `solid` fills the inside of a .vox.
    """
    extension = path.suffix.lower()
    if extension not in _MODELS + _RASTERS:
        raise InputError(
            f"Cannot export to {path}. End the name with one of {', '.join(_MODELS + _RASTERS)}, "
            "or add --map for a folder with the map."
        )
    usual = "height" if target or extension == ".r16" else "colour"
    layer = choose_layer(feed.layers, layer or usual)
    if layer != "colour" and extension in _MODELS:
        what = "A heightmap" if layer in HEIGHT_LAYERS else "A layer"
        raise InputError(f"{what} cannot be a {extension}. Name the file .png or .r16.")
    if layer not in HEIGHT_LAYERS and (target or extension == ".r16"):
        raise InputError(
            ".r16 and --for are for heightmaps. Leave them out, or use --layer height."
        )
    if solid and extension not in (".vox", ".qb"):
        raise InputError(f"A {extension} has no inside to fill. Leave out --solid, or use .vox.")

    area = feed.within_limits(area)
    if layer in HEIGHT_LAYERS:
        return export_heightmap(feed, area, path, target, layer)
    if extension == ".png":
        export_picture(feed, area, path, None if layer == "colour" else layer)
    else:
        export_model(feed, area, path, solid)
    return [path]
