"""The options that commands share."""

import functools
import inspect
import logging
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from tgen.errors import InputError

if TYPE_CHECKING:
    from tgen.terrain.areas import Area
    from tgen.world import Settings

Command = Callable[..., None]

_ONE_AREA = (
    "Give exactly one area: --rect X0,Y0,X1,Y1, --center X,Y with --radius R, or --list FILE."
)


def _quiet_dask(scheduler: str | None) -> str | None:
    if scheduler is not None:
        # Left to itself, Dask logs tracebacks of the failures that we explain.
        logging.getLogger().addHandler(logging.NullHandler())
    return scheduler


X = Annotated[int, Argument(help="The chunk's x.", show_default=False)]
Y = Annotated[int, Argument(help="The chunk's y.", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Post = Annotated[
    str | None, Option(metavar="NAME", help="A post-processor: rivers, mountains:0.5, erode...")
]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        envvar="TGEN_SCHEDULER",
        show_envvar=False,
        callback=_quiet_dask,
        help="Run on a Dask cluster, such as tcp://HOST:8786.  [TGEN_SCHEDULER]",
    ),
]


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command the shared options (all, or those named) as its `settings` parameter.

    "heightmap" stands for that option and those that go with it.
    """
    if "heightmap" in names:
        names += ("heightmap_scale", "sea_level", "heightmap_mask", "heightmap_width")
    return _expand("settings", _settings, names)


def with_area(command: Command) -> Command:
    """Give a command the AREA options as its `area` parameter, not yet clipped to a world.

    Without them, the area is the whole of a heightmap or a level.
    """

    @functools.wraps(command)
    def with_default(*, area: "Area | None", settings: "Settings", **arguments: Any) -> None:
        command(area=area_or_whole(area, settings), settings=settings, **arguments)

    return with_optional_area(with_default)


def with_optional_area(command: Command) -> Command:
    """The same, with None if no area is given."""
    return _expand("area", _area)(command)


def area_or_whole(area: "Area | None", settings: "Settings") -> "Area":
    from tgen.terrain.areas import Rect

    if area is not None:
        return area
    profile = settings.load_profiles()[0]
    if not (settings.heightmap or profile.level):
        raise InputError(_ONE_AREA)
    return Rect(*profile.bounds)


def point(option: str, text: str) -> tuple[int, int]:
    x, y = _numbers(option, "X,Y", text)
    return x, y


def setting(name: str, metavar: str, text: str) -> Any:
    # Settings reads the variable itself, so that it means the same in Python and here.
    variable = f"TGEN_{name.upper().replace('-', '_')}"
    return Option(f"--{name}", metavar=metavar, help=f"{text}  [{variable}]")


def _settings(
    profile: Annotated[
        list[str] | None,
        setting("profile", "NAME|FILE", "A built-in profile or a TOML file. Default: demo."),
    ] = None,
    heightmap: Annotated[
        str | None,
        setting("heightmap", "FILE", "In place of --profile: a .png, .tif, .hgt, .zip or .r16."),
    ] = None,
    heightmap_scale: Annotated[
        str | None, setting("heightmap-scale", "S", "A pixel's height is its value × S blocks.")
    ] = None,
    sea_level: Annotated[
        str | None, setting("sea-level", "Z|none", "z of the highest water in a heightmap's sea.")
    ] = None,
    heightmap_mask: Annotated[
        str | None, setting("heightmap-mask", "FILE", "White where --post must leave land alone.")
    ] = None,
    heightmap_width: Annotated[
        str | None, setting("heightmap-width", "N", "Pixels in a row of a .r16, if tgen asks.")
    ] = None,
    seed: Annotated[
        str | None,
        setting("seed", "N", "Signed or not; 32 bits, or the profile's 64. Default: 26879."),
    ] = None,
    options: Annotated[
        list[str] | None,
        Option(
            "--option", metavar="NAME=VALUE", help="One of the profile's options.  [TGEN_OPTIONS]"
        ),
    ] = None,
    engine: Annotated[
        str | None,
        setting("engine", "auto|native|wasm|unicorn", "What runs the guest. Default: auto."),
    ] = None,
    store: Annotated[
        str | None, setting("store", "FOLDER|URL", "Where chunks are kept: also s3://... or off.")
    ] = None,
    workers: Annotated[
        str | None, setting("workers", "N", "Worker processes. Default: one a core.")
    ] = None,
    timeout: Annotated[
        str | None, setting("timeout", "SECONDS", "The time limit for one chunk.")
    ] = None,
    game: Annotated[
        str | None, setting("game", "FOLDER", "The folder of your own copy of the game.")
    ] = None,
    device: Annotated[
        str | None, setting("device", "auto|cpu|cuda", "Where post-processors run. Default: auto.")
    ] = None,
    models: Annotated[
        list[str] | None,
        Option("--model", metavar="NAME=FILE", help="Your own model, for --post.  [TGEN_MODELS]"),
    ] = None,
) -> "Settings":
    given = dict(locals())
    from tgen.world import Settings

    return Settings.load(**given)


def _area(
    rect: Annotated[
        str | None, Option(metavar="X0,Y0,X1,Y1", help="AREA: a rectangle, corners included.")
    ] = None,
    center: Annotated[
        str | None, Option(metavar="X,Y", help="AREA: around this chunk, with --radius.")
    ] = None,
    radius: Annotated[
        int | None, Option(metavar="R", help="Chunks on each side of --center.")
    ] = None,
    shape: Annotated[
        Literal["square", "circle"] | None,
        Option(case_sensitive=False, help="The shape around --center. Default: square."),
    ] = None,
    chunk_list: Annotated[
        Path | None, Option("--list", metavar="FILE", help="AREA: a text file of x,y lines.")
    ] = None,
) -> "Area | None":
    from tgen.formats.chunk_list import read_chunk_list
    from tgen.terrain import areas

    if [rect, center, chunk_list].count(None) < 2:
        raise InputError(_ONE_AREA)
    if center is None and (radius is not None or shape is not None):
        raise InputError("--radius and --shape go with --center. Leave them out, or use --center.")
    if rect is not None:
        return areas.Rect(*_numbers("--rect", "X0,Y0,X1,Y1", rect))
    if chunk_list is not None:
        return read_chunk_list(chunk_list)
    if center is None:
        return None
    if radius is None:
        raise InputError("--center needs a size. Add --radius R; 0 is the one chunk.")
    x, y = point("--center", center)
    return (areas.Circle if shape == "circle" else areas.Square)(x, y, radius)


def _numbers(option: str, form: str, text: str) -> list[int]:
    try:
        numbers = [int(part) for part in text.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) != form.count(",") + 1:
        raise InputError(f"{option} {text.strip()!r} is not {form}. Give whole numbers and commas.")
    return numbers


def _expand(
    name: str, build: Callable[..., object], only: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Show Typer the parameters of `build` in place of `name`; pass the command what it built."""
    added = [p for p in inspect.signature(build).parameters.values() if not only or p.name in only]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def expanded(**arguments: Any) -> None:
            built = build(**{p.name: arguments.pop(p.name) for p in added})
            command(**arguments, **{name: built})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in own + added]
        vars(expanded)["__signature__"] = inspect.Signature(parameters)
        expanded.__annotations__ = {p.name: p.annotation for p in parameters}
        return expanded

    return decorate
