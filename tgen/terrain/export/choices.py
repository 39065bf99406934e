"""From a file's name and the options to the right writer, refusing early what cannot work."""

from pathlib import Path

from tgen.errors import InputError
from tgen.terrain.areas import Area
from tgen.terrain.export.heightmap import export_heightmap
from tgen.terrain.export.model import export_model
from tgen.terrain.export.raster import export_picture
from tgen.terrain.export.source import Source

_MODELS = (".vox", ".qb", ".glb")
_RASTERS = (".png", ".r16")


def export_area(
    source: Source,
    area: Area,
    path: Path,
    *,
    layer: str | None = None,
    target: str | None = None,
    solid: bool = False,
) -> list[Path]:
    """Write the part of `area` that lies in the world, whole or not at all. Gives the files made.

    `layer` is "colour" or "height". `target` sizes a heightmap for "unity", "unreal" or "godot".
    `solid` fills the inside of a .vox.
    """
    extension = path.suffix.lower()
    if extension not in _MODELS + _RASTERS:
        raise InputError(
            f"Cannot export to {path}. End the name with one of {', '.join(_MODELS + _RASTERS)}, "
            "or add --map for a folder with the map."
        )
    layer = layer or ("height" if target or extension == ".r16" else "colour")
    if layer not in ("colour", "height"):
        raise InputError(f"There is no layer {layer!r}. Use colour or height.")
    if layer == "height" and extension in _MODELS:
        raise InputError(f"A heightmap cannot be a {extension}. Name the file .png or .r16.")
    if layer == "colour" and (target or extension == ".r16"):
        raise InputError(
            ".r16 and --for are for heightmaps. Leave them out, or use --layer height."
        )
    if solid and extension not in (".vox", ".qb"):
        raise InputError(f"A {extension} has no inside to fill. Leave out --solid, or use .vox.")

    area = source.within_limits(area)
    if layer == "height":
        return export_heightmap(source, area, path, target)
    if extension == ".png":
        export_picture(source, area, path)
    else:
        export_model(source, area, path, solid)
    return [path]
