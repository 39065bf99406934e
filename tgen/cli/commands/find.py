"""`tgen find`: seeds and places that meet a condition."""

import json
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tgen.cli.options import Post, Scheduler, with_area, with_settings
from tgen.errors import InputError, TgenError

if TYPE_CHECKING:
    from tgen.search import Hit, Search
    from tgen.terrain.areas import Area
    from tgen.world import Settings

Where = Annotated[
    str,
    Option(
        metavar="CONDITION",
        help='Such as "max(height) > 60" or "distance(village, water == sea) < 150".',
    ),
]
Sort = Annotated[
    str | None,
    Option(
        metavar="MEASURE",
        help="Search it all, and list the best: the highest, or the nearest for a distance. "
        "Add asc or desc to choose.",
    ),
]
Seeds = Annotated[str, Option(metavar="FIRST..LAST", help="The seeds to try, both ends included.")]
Exact = Annotated[
    bool, Option("--exact", help="Do not rely on the bounds that a profile states for its preview.")
]
Estimate = Annotated[
    bool, Option("--estimate", help="Guess from the preview: quick, but it may be wrong.")
]
Limit = Annotated[
    int | None, Option(min=1, metavar="N", help="List only the first, or the best, N hits.")
]
Skip = Annotated[int, Option(min=0, metavar="N", help="Leave out the N nearest places.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]

_WORLD = ("profile", "heightmap", "options", "game", "models")
_SETTINGS = (*_WORLD, "engine", "store", "workers", "timeout", "device")


@with_settings(*_SETTINGS)
@with_area
def find_seeds(
    area: "Area",
    settings: "Settings",
    seeds: Seeds,
    where: Where,
    sort: Sort = None,
    post: Post = None,
    exact: Exact = False,
    estimate: Estimate = False,
    limit: Limit = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
) -> None:
    """Find seeds in whose world a whole AREA meets a condition."""
    from tgen.world import Service

    tried = _seed_range(seeds)
    with Service(settings) as service:
        world = service.world()
        search = world.find_seeds(
            tried,
            area,
            where,
            post=post,
            sort=sort,
            exact=exact,
            estimate=estimate,
            limit=limit,
            scheduler=scheduler,
        )
        bits = world.profile.seed_bits
        _show(search, "seeds", bits, as_json, lambda n: f"--seeds {tried[n]}..{tried[-1]}")


@with_settings("seed", *_SETTINGS)
@with_area
def find_places(
    area: "Area",
    settings: "Settings",
    where: Where,
    sort: Sort = None,
    post: Post = None,
    exact: Exact = False,
    estimate: Estimate = False,
    limit: Limit = None,
    skip: Skip = 0,
    as_json: Json = False,
    scheduler: Scheduler = None,
) -> None:
    """Find the chunks of an AREA that meet a condition, nearest its centre first."""
    from tgen.world import Service

    with Service(settings) as service:
        world = service.world()
        search = world.find_places(
            area,
            where,
            post=post,
            sort=sort,
            exact=exact,
            estimate=estimate,
            limit=limit,
            skip=skip,
            scheduler=scheduler,
        )
        _show(search, "places", world.profile.seed_bits, as_json, lambda n: f"--skip {n}")


def _seed_range(text: str) -> range:
    from tgen.profile.schema.seeds import read_seed

    try:
        first, last = map(read_seed, text.replace("…", "..").replace("...", "..").split(".."))
    except ValueError:
        raise InputError(f"--seeds {text.strip()!r} is not FIRST..LAST, as in 1..1000.") from None
    return range(first, last + 1)


def _show(
    search: "Search", unit: str, seed_bits: int, as_json: bool, go_on: Callable[[int], str]
) -> None:
    from tgen.cli.progress import Progress

    done = reached = skipped = search.done
    try:
        with Progress(search.total, unit=unit) as progress:
            for hit in search.steps():
                if hit and not search.is_sorted:
                    progress.print(_line(hit, search, seed_bits, as_json))
                # Only now, or Ctrl-C could pass over an unprinted hit.
                done, reached = search.done, search.reached
                failed = f", {search.failed:,} failed" if search.failed else ""
                note = f"{search.found:,} found{failed}"
                progress.update(search.searched, worked=reached - skipped, note=note)
    except BaseException:
        if search.misses:
            print(_failures(search, unit), file=sys.stderr)
        raise
    finally:
        for hit in search.best:  # After Ctrl-C, the best so far.
            print(_line(hit, search, seed_bits, as_json), flush=True)
        if skipped < reached and done < search.total:
            print(f"To go on, run the same command with {go_on(done)}", file=sys.stderr)
            if done < reached:
                rest = (
                    f" To pass over what failed, use {go_on(reached)}"
                    if reached < search.total
                    else ""
                )
                print(f"That starts again at the first failure.{rest}", file=sys.stderr)
    if search.hint:
        print(f"Nothing was found. {search.hint}", file=sys.stderr)
    if search.misses:
        raise TgenError(_failures(search, unit))


def _failures(search: "Search", unit: str) -> str:
    first = search.misses[0]
    place = f"seed {first.seed}" if first.x is None else f"{first.x},{first.y}"
    return (
        f"The generator failed on {search.failed:,} of the {unit}, which are not searched. "
        f"The first is {place}: {first.fault}"
    )


def _line(hit: "Hit", search: "Search", seed_bits: int, as_json: bool) -> str:
    from tgen.profile.schema.seeds import seed_in_json

    if as_json:
        place = {} if hit.x is None else {"x": hit.x, "y": hit.y}
        rest: dict[str, object] = {
            "measures": hit.measures,
            "confirmed": hit.confirmed,
            "estimated": hit.estimated,
        }
        rest |= {"at": hit.at, "beyond": hit.beyond}
        rest |= {"score": hit.score} if search.is_sorted else {}
        return json.dumps({"seed": seed_in_json(hit.seed, seed_bits), **place, **rest})
    parts = [f"seed {hit.seed}" if hit.x is None else f"{hit.x},{hit.y}"]
    for text, number in hit.measures.items():
        value = f"> {hit.beyond[text]:g}" if text in hit.beyond else f"= {_figure(number)}"
        parts.append(f"{text} {value}{' (estimate)' if text in hit.estimated else ''}")
    if search.has_distances:
        parts += (f"{name} at {x},{y}" for name, (x, y) in hit.at.items())
    return "  ".join(parts)


def _figure(number: float | None) -> str:
    """One column of a chunk is a small share, which must not read as none, or as all."""
    if number is None:
        return "?"
    short = round(number, 3)
    return f"{number:.8g}" if short != number and short in (0, 1) else str(short)
