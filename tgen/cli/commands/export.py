"""`tgen export`: an area, to a file that other programs open."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from tgen import limits
from tgen.cli.options import Post, with_area, with_settings
from tgen.errors import InputError

if TYPE_CHECKING:
    from tgen.terrain.areas import Area
    from tgen.world import Settings

Output = Annotated[
    Path,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="The extension picks the format: .glb .vox .qb .png .r16. With --map, a new folder.",
    ),
]
Layer = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="colour (a shaded picture), height, ground (heights without plants and buildings), "
        "or one of the profile's layers.",
    ),
]
Target = Annotated[
    Literal["unity", "unreal", "godot"] | None,
    Option("--for", case_sensitive=False, help="Size and scale a heightmap for this game engine."),
]
Scale = Annotated[
    int,
    Option(
        min=1,
        max=limits.EXPORT_SCALE,
        metavar="BLOCKS",
        help="Blocks a pixel. Above 1, a picture or a heightmap comes from the profile's preview.",
    ),
]
Exact = Annotated[bool, Option("--exact", help="With --scale: use real chunks, not the preview.")]
Solid = Annotated[bool, Option("--solid", help="Fill the inside of a .vox, not only its surface.")]
Map = Annotated[bool, Option("--map", help="Write the map as a folder that any file host serves.")]
No3d = Annotated[bool, Option("--no-3d", help="Leave the 3D views out of the map's folder.")]


def register(app: typer.Typer) -> None:
    app.command()(export)


@with_settings()
@with_area
def export(
    output: Output,
    area: "Area",
    settings: "Settings",
    layer: Layer = None,
    target: Target = None,
    scale: Scale = 1,
    exact: Exact = False,
    solid: Solid = False,
    as_map: Map = False,
    no_3d: No3d = False,
    post: Post = None,
) -> None:
    """Export an area as a 3D model, a picture, a heightmap or a map."""
    from tgen.terrain.export import Feed, export_area
    from tgen.world import Service

    if as_map and (layer or target or solid or scale > 1):
        raise InputError(
            "--layer, --for, --scale and --solid do not apply to --map. Leave them out."
        )
    if no_3d and not as_map:
        raise InputError("--no-3d goes with --map. Leave it out, or add --map.")

    with Service(settings) as service, _stages() as progress:
        world = service.world()
        chunks = functools.partial(world.chunks, post=post)
        profile = world.profile
        feed = Feed(
            chunks, profile.chunk_size, profile.bounds, progress, world.source(post).world.layers
        )
        if profile.preview:
            feed = replace(feed, previews=world.previews, preview_layers=profile.preview.layers)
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
                exact=exact or post is not None,
            )
    print(*written, sep="\n")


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
