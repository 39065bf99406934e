"""`tgen export`: an area, to a file that other programs open."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from tgen import limits
from tgen.cli.inputs import inputs_of
from tgen.cli.options import Post, area_or_whole, point, with_optional_area, with_settings
from tgen.errors import InputError

if TYPE_CHECKING:
    from tgen.export import Feed
    from tgen.terrain.areas import Area
    from tgen.world import Settings, World

Output = Annotated[
    Path,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="The extension picks the format: .glb .vox .qb .png .r16 .raw .tif .geojson .csv "
        ".schem. A new folder for a game's world, or with --map.",
    ),
]
Layer = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="colour (a shaded picture), height, ground (heights without plants and buildings), "
        "or a layer of the profile or of --post. For points: entities or landmarks.",
    ),
]
Target = Annotated[
    Literal["unity", "unreal", "godot", "minecraft", "luanti"] | None,
    Option(
        "--for",
        case_sensitive=False,
        help="Size and scale a heightmap for a game engine, or write a world for a game.",
    ),
]
Scale = Annotated[
    int,
    Option(
        min=1,
        max=limits.EXPORT_SCALE,
        metavar="BLOCKS",
        help="Blocks a pixel. Above 1, a picture comes from the profile's preview.",
    ),
]
Exact = Annotated[bool, Option("--exact", help="Make even a scaled picture from real chunks.")]
Estimate = Annotated[
    bool, Option("--estimate", help="Take the numbers from the preview: quick, but not all true.")
]
Solid = Annotated[bool, Option("--solid", help="Fill the inside of a .vox, not only its surface.")]
Masks = Annotated[
    bool, Option("--masks", help="Beside a heightmap, write masks: water, materials, slope, flow.")
]
Blocks = Annotated[
    Path | None,
    Option(metavar="FILE", help="A TOML table of the game's block for each of the world's."),
]
Shift = Annotated[
    int | None,
    Option(
        metavar="Y",
        min=-2 * limits.BLOCK_Z,
        max=2 * limits.BLOCK_Z,
        help="The game's y for z = 0. By default, the sea is at the game's sea level.",
    ),
]
Clip = Annotated[bool, Option("--clip", help="Cut off what is too high or too low for the game.")]
Origin = Annotated[
    str | None,
    Option(
        metavar="X,Y",
        help="The map's block that becomes the game's 0, 0. Exports that share it join up.",
    ),
]
Live = Annotated[
    str | None,
    Option(
        metavar="URL",
        help="In place of an area: an endless Luanti world, whose land comes from this tgen serve.",
    ),
]
Map = Annotated[bool, Option("--map", help="Write the map as a folder that any file host serves.")]
No3d = Annotated[bool, Option("--no-3d", help="Leave the 3D views out of the map's folder.")]


@with_settings()
@with_optional_area
def export(
    context: typer.Context,
    output: Output,
    area: "Area | None",
    settings: "Settings",
    layer: Layer = None,
    target: Target = None,
    scale: Scale = 1,
    exact: Exact = False,
    estimate: Estimate = False,
    solid: Solid = False,
    masks: Masks = False,
    blocks: Blocks = None,
    shift: Shift = None,
    clip: Clip = False,
    origin: Origin = None,
    live: Live = None,
    as_map: Map = False,
    no_3d: No3d = False,
    post: Post = None,
) -> None:
    """Export an area as a 3D model, a picture, a heightmap, GIS data, a game's world or a map."""
    from tgen.export import export_area
    from tgen.world import Service

    flags = solid or masks or clip or estimate
    if as_map and (layer or target or flags or scale > 1 or shift is not None or origin):
        raise InputError(
            "--layer, --for, --scale, --estimate, --solid, --masks, --shift, --clip and --origin "
            "do not apply to --map. Leave them out."
        )
    game = target or ("minecraft" if output.suffix.lower() == ".schem" else None)
    if blocks and game not in ("minecraft", "luanti"):
        raise InputError("--blocks goes with a .schem, --for minecraft or --for luanti.")
    if no_3d and not as_map:
        raise InputError("--no-3d goes with --map. Leave it out, or add --map.")

    tables = _read_tables(blocks, game) if blocks and game else {}
    zero = None if origin is None else point("--origin", origin)
    if live is not None:
        from tgen.cli.live import write_live_world

        if target != "luanti":
            raise InputError("--live goes with --for luanti. Add that, or leave it out.")
        if area is not None or layer or flags or exact or scale > 1:
            raise InputError(
                "A live world is endless, and takes no area. Of the options for exports, give "
                "only --origin, --shift and --blocks."
            )
        write_live_world(live, settings, post, output, tables.get("luanti", {}), shift, zero)
        return

    area = area_or_whole(area, settings)
    remarks: list[str] = []
    with Service(settings) as service, _stages() as progress:
        world = service.world()
        profile, inputs = world.profile, inputs_of(context, service)
        profile.need_terrain("area to export with tgen export")
        feed = _feed(world, post, inputs, progress, remarks.append)
        asked, area = area.count, area.clipped(profile.bounds)
        if area.count < asked:
            left_out = f"{asked - area.count:,} of {asked:,} chunks"
            print(f"Leaving out {left_out}, outside the world.", file=sys.stderr)
        if as_map:
            from tgen_api.map.static_copy import export_map

            area = feed.within_limits(area)
            export_map(world, area, output, post=post, meshes=not no_3d, progress=progress)
            written = [output]
        else:
            written = export_area(
                feed,
                area,
                output,
                layer=layer,
                target=target,
                solid=solid,
                scale=scale,
                exact=exact,
                estimate=estimate,
                masks=masks,
                blocks=tables,
                shift=shift,
                clip=clip,
                origin=zero,
            )
    for remark in remarks:
        print(remark, file=sys.stderr)
    print(*written, sep="\n")


def _feed(
    world: "World",
    post: str | None,
    inputs: list[Path],
    progress: Callable[[str, int, int], None],
    say: Callable[[str], None],
) -> "Feed":
    from tgen.export import Feed
    from tgen.export.feed import Imported
    from tgen.heightmap import HeightmapProfile

    profile, preview, spec = world.profile, world.profile.preview, world.source(post).world
    imported = None
    if isinstance(profile, HeightmapProfile):
        imported = Imported(profile.size, profile.scale, profile.georeference)
    return Feed(
        chunks=functools.partial(world.chunks, post=post),
        chunk_size=profile.chunk_size,
        bounds=profile.bounds,
        progress=progress,
        layers=spec.layers,
        previews=world.previews if preview else None,
        preview_layers=preview.layers if preview else {},
        landmarks=world.landmarks if preview and preview.landmarks else None,
        say=say,
        order=spec.post.order if spec.post else None,
        block_tables=dict(profile.spec.export),
        inputs=inputs,
        is_raw=spec.post is None,
        post_layers=spec.post.layers if spec.post else {},
        heightmap=imported,
    )


def _read_tables(path: Path, game: str) -> dict[str, dict[str, str]]:
    from tgen.profile.reading import read_table
    from tgen.profile.schema.export import BlockFile

    tables = dict(read_table(path, BlockFile).export)
    if not tables.get(game):
        raise InputError(f"{path} has no blocks under [export.{game}]. Add some.")
    return tables


@contextmanager
def _stages() -> Iterator[Callable[[str, int, int], None]]:
    """Show each stage's name, and its progress under it."""
    from tgen.cli.progress import Progress

    shown: dict[str, Progress] = {}
    with ExitStack() as current:

        def update(stage: str, done: int, total: int) -> None:
            if stage not in shown:
                current.close()
                print(stage, file=sys.stderr)
                shown[stage] = current.enter_context(Progress(total))
            shown[stage].update(done)

        yield update
