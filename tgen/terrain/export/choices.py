"""From a file's name and the options to the right writer, refusing early what cannot work."""

from pathlib import Path

from tgen.errors import InputError
from tgen.terrain.areas import Area
from tgen.terrain.export.feed import Feed
from tgen.terrain.export.heightmap import export_heightmap
from tgen.terrain.export.model import export_model
from tgen.terrain.export.pixels import Pixels
from tgen.terrain.export.raster import export_picture
from tgen.terrain.layers import BUILT_IN_LAYERS, HEIGHT_LAYERS, choose_layer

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
    scale: int = 1,
    exact: bool = False,
) -> list[Path]:
    """Write the part of `area` that lies in the world, whole or not at all. Gives the files made.

    `layer` is "colour", "height", "ground" or one of the world's own. `target` sizes a heightmap
    for "unity", "unreal" or "godot". `solid` fills the inside of a .vox. `scale` is the blocks a
    pixel; above 1 the pixels come from the preview where it has the layer, unless `exact`.
    """
    extension = path.suffix.lower()
    if extension not in _MODELS + _RASTERS:
        raise InputError(
            f"Cannot export to {path}. End the name with one of {', '.join(_MODELS + _RASTERS)}, "
            "or add --map for a folder with the map."
        )
    usual = "height" if target or extension == ".r16" else "colour"
    layer = choose_layer({**feed.layers, **feed.preview_layers}, layer or usual)
    if layer != "colour" and extension in _MODELS:
        what = "A heightmap" if layer in HEIGHT_LAYERS else "A layer"
        raise InputError(f"{what} cannot be a {extension}. Name the file .png or .r16.")
    if layer not in HEIGHT_LAYERS and (target or extension == ".r16"):
        raise InputError(
            ".r16 and --for are for heightmaps. Leave them out, or use --layer height."
        )
    if solid and extension not in (".vox", ".qb"):
        raise InputError(f"A {extension} has no inside to fill. Leave out --solid, or use .vox.")

    if extension in _MODELS:
        if scale != 1:
            raise InputError(f"A {extension} has every block. Leave out --scale, or use .png.")
        export_model(feed, feed.within_limits(area), path, solid)
        return [path]

    from_preview = _uses_preview(feed, layer, scale, exact)
    pixels = Pixels.of(feed, area.clipped(feed.bounds), scale, from_preview=from_preview)
    if layer in HEIGHT_LAYERS:
        return export_heightmap(pixels, path, target, layer)
    export_picture(pixels, path, None if layer == "colour" else layer)
    return [path]


def _uses_preview(feed: Feed, layer: str, scale: int, exact: bool) -> bool:
    is_built_in = layer in BUILT_IN_LAYERS
    if is_built_in or layer in feed.layers:
        has_it = feed.previews is not None and (is_built_in or layer in feed.preview_layers)
        return has_it and scale > 1 and not exact
    if exact:
        raise InputError(f"Only the preview has the layer {layer}. Leave out --exact and --post.")
    return True
