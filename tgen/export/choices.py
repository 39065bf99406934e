"""From a file's name and the options to the right writer, refusing early what cannot work."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from tgen.errors import InputError
from tgen.export.feed import Feed
from tgen.export.games.luanti import export_luanti
from tgen.export.games.minecraft import export_minecraft
from tgen.export.games.schematic import export_schematic
from tgen.export.games.volume import GameOptions
from tgen.export.geotiff import export_geotiff
from tgen.export.heightmap import export_heightmap
from tgen.export.model import export_model
from tgen.export.picture import export_picture
from tgen.export.points import export_points
from tgen.export.raster import Raster, Source
from tgen.files import protect_inputs
from tgen.terrain.areas import Area
from tgen.terrain.layers import BUILT_IN_LAYERS, HEIGHT_LAYERS, choose_layer

_MODELS = (".vox", ".qb", ".glb")
_RAW_HEIGHTS = (".r16", ".raw")
_GEOTIFFS = (".tif", ".tiff")
_POINTS = (".geojson", ".csv")
_EXTENSIONS = (*_MODELS, ".png", *_RAW_HEIGHTS, *_GEOTIFFS, *_POINTS, ".schem")
_WORLDS = {"minecraft": export_minecraft, "luanti": export_luanti}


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
    estimate: bool = False,
    masks: bool = False,
    blocks: Mapping[str, Mapping[str, str]] = MappingProxyType({}),
    shift: int | None = None,
    clip: bool = False,
    origin: tuple[int, int] | None = None,
) -> list[Path]:
    """Write the part of `area` that lies in the world, whole or not at all. Gives the files made.

    The options are those of `tgen export`, with `target` for --for. `blocks` has the user's
    table for each game.
    """
    protect_inputs([path], feed.inputs)
    extension = path.suffix.lower()
    given = {"--layer": layer, "--for": target, "--solid": solid, "--scale": scale != 1}
    given |= {
        "--masks": masks,
        "--shift": shift is not None,
        "--clip": clip,
        "--origin": origin is not None,
        "--estimate": estimate,
    }

    def takes(what: str, *allowed: str) -> None:
        if extra := [option for option, value in given.items() if value and option not in allowed]:
            raise InputError(f"{what} has no use for {' or '.join(extra)}. Leave that out.")

    if target in _WORLDS or extension == ".schem":
        game = target or "minecraft"
        is_schematic = (extension, game) == (".schem", "minecraft")
        if extension in _EXTENSIONS and not is_schematic:
            raise InputError(f"--for {game} cannot write a {extension}. Leave out one of them.")
        if is_schematic:
            takes("A .schem", "--for", "--shift", "--clip")
        takes("A game's world", "--for", "--shift", "--clip", "--origin")
        write = export_schematic if is_schematic else _WORLDS[game]
        tables = blocks.get(game, {}), feed.block_tables.get(game, {})
        write(feed, feed.within_limits(area), path, GameOptions(tables, shift, clip, origin))
        return [path]
    if extension not in _EXTENSIONS:
        raise InputError(
            f"Cannot export to {path}. End the name with one of {', '.join(_EXTENSIONS)}. "
            "For a folder, add --for minecraft, --for luanti or --map."
        )
    if extension in _POINTS:
        takes(f"A {extension}", "--layer")
        export_points(feed, area, path, layer)
        return [path]

    if solid and extension not in (".vox", ".qb"):
        raise InputError(f"A {extension} has no inside to fill. Leave out --solid, or use .vox.")
    needs_heights = bool(target or masks or extension in _RAW_HEIGHTS)
    usual = "height" if needs_heights or extension in _GEOTIFFS else "colour"
    shown = choose_layer({**feed.layers, **feed.preview_layers}, layer or usual)
    if shown != "colour" and extension in _MODELS:
        what = "A heightmap" if shown in HEIGHT_LAYERS else "A layer"
        raise InputError(f"{what} cannot be a {extension}. Name the file .png or .r16.")
    if (needs_heights and shown == "colour") or (masks and shown not in HEIGHT_LAYERS):
        raise InputError(
            ".r16, .raw, --for and --masks are for heightmaps. Leave them out, or use "
            "--layer height or ground."
        )
    if extension in _MODELS:
        if scale != 1:
            raise InputError(f"A {extension} has every block. Leave out --scale, or use .png.")
        takes(f"A {extension}", "--layer", "--solid")
        export_model(feed, feed.within_limits(area), path, solid)
        return [path]

    heightmap_options = () if extension in _GEOTIFFS else ("--for", "--masks")
    takes(f"A {extension}", "--layer", "--scale", "--estimate", *heightmap_options)
    if estimate and exact:
        raise InputError("An export is either --exact or an --estimate. Leave out one of them.")
    is_numbers = needs_heights or shown in (*HEIGHT_LAYERS, *feed.post_layers)
    is_picture = shown == "colour" or (extension == ".png" and not is_numbers)
    may_estimate = estimate or (is_picture and scale > 1 and not exact)
    source = _source(feed, shown, scale, may_estimate and not masks)
    raster = Raster.of(feed, area.clipped(feed.bounds), scale, source)
    if raster.is_estimate:
        feed.say("This is an estimate from the preview. --exact gives the true terrain.")
    if extension in _GEOTIFFS:
        export_geotiff(raster, path, shown)
    elif is_numbers:
        written = export_heightmap(raster, path, target, shown, masks=masks, may_round=estimate)
        if target and not layer and not raster.is_estimate and not feed.heightmap:
            feed.say("These heights include any trees and roofs. --layer ground leaves them out.")
        if (target, extension) == ("unity", ".r16"):
            feed.say("Unity's import dialog lists only .raw files. Name the output that way.")
        return written
    else:
        export_picture(raster, path, None if shown == "colour" else shown)
    return [path]


def _source(feed: Feed, layer: str, scale: int, may_estimate: bool) -> Source:
    is_built_in = layer in BUILT_IN_LAYERS
    if is_built_in or layer in feed.layers:
        has_it = feed.previews and feed.is_raw and (is_built_in or layer in feed.preview_layers)
        return Source.ESTIMATE if has_it and may_estimate else Source.CHUNKS
    if not feed.is_raw:
        raise InputError(f"Only the raw world's preview has the layer {layer}. Leave out --post.")
    return Source.ESTIMATE if may_estimate and scale > 1 else Source.FINE_PREVIEW
