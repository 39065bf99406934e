"""`tgen discover`: a stripped game's generator, and the layout of what it writes."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tgen.cli.options import with_settings
from tgen.errors import InputError

if TYPE_CHECKING:
    from tgen.world import Settings

File = Annotated[
    Path | None,
    typer.Argument(
        help="A PE file, an ELF program or a dump, of either width.", show_default=False
    ),
]
Function = Annotated[
    str | None,
    typer.Option(
        metavar="LOCATION",
        help="Show one function's callers, strings and globals: `main`, an address, or a location.",
    ),
]
Module = Annotated[
    str | None, typer.Option(metavar="NAME", help="A library of the dump, in place of its program.")
]
Count = Annotated[
    int, typer.Option(metavar="N", min=1, max=200, help="How many candidates to show.")
]
Json = Annotated[bool, typer.Option("--json", help="One JSON object a line, the best first.")]
Sheet = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="FILE", help="The contact sheet. Default: a new layouts.png."
    ),
]
_MOST_LISTED = 40


@with_settings("profile", "seed", "options", "engine", "timeout", "game")
def discover(
    settings: "Settings",
    file: File = None,
    function: Function = None,
    module: Module = None,
    count: Count = 10,
    as_json: Json = False,
    output: Sheet = None,
) -> None:
    """Rank the functions of FILE that may make terrain. With --profile, propose a layout."""
    if file is None:
        if "profile" not in settings.model_fields_set or function or module:
            raise InputError("Give a FILE to search, or --profile alone for its layout.")
        _layouts(settings, count, as_json, output)
        return
    if output:
        raise InputError("--output is the sheet of --profile. To keep this list, redirect it.")
    from tgen.discovery.report import Survey

    survey = Survey(file, module)
    found = [survey.function(function)] if function else [*survey.candidates(count)]
    if as_json:
        lines: Iterator[str] = map(json.dumps, found)
    else:
        lines = _details(found[0]) if function else _list(survey.overview(), found)
    typer.echo("\n".join(lines))


def _list(overview: dict[str, Any], candidates: list[dict[str, Any]]) -> Iterator[str]:
    main = f", main at {overview['main']:#x}" if overview["main"] else ""
    yield "{name!a}: {architecture}, {functions:,} functions".format_map(overview) + main
    for number, each in enumerate(candidates, 1):
        yield from ("", *_summary(each, f"{number}. ", f"  (score {each['score']:.3g})"))
    if candidates:
        yield "\nAdd --function ADDRESS for one's callers, strings and globals."
    else:
        yield "None uses noise, random numbers or words of terrain. If it is packed, give a dump."


def _summary(each: dict[str, Any], before: str = "", after: str = "") -> Iterator[str]:
    words = each["stack_words"]
    arguments = [
        *each["registers"],
        *[f"{words} word{'s' * (words > 1)} on the stack"] * bool(words),
    ]
    yield f"{before}{each['address']:#x}{after}"
    yield f'   call = "{each["location"]}"'
    yield f"   likely {each['convention']}, with {', '.join(arguments) or 'no arguments'}"
    yield from (f"   - {reason}" for reason in each["reasons"])


def _details(function: dict[str, Any]) -> Iterator[str]:
    def about(each: dict[str, Any]) -> str:
        name = f" {each['name']!a}" if each["name"] else ""
        uses = " and ".join(each["uses"]) + ("" if each["is_own"] else ", in a callee")
        setters = ", ".join(map(hex, each["set_by"][:5])) + ", ..." * (len(each["set_by"]) > 5)
        return f"{each['address']:#x}{name}: {uses}; set by {setters or 'no plain store'}"

    yield from _summary(function)
    forms: dict[str, Callable[[Any], str]] = {
        "callers": hex,
        "calls": hex,
        "imports": ascii,
        "strings": ascii,
        "globals": about,
    }
    for key, form in forms.items():
        yield f"\n{key.capitalize()} ({len(function[key]):,}):"
        yield from (f"   {form(each)}" for each in function[key][:_MOST_LISTED])
        yield from ["   ... --json has them all"] * (len(function[key]) > _MOST_LISTED)


def _layouts(settings: "Settings", count: int, as_json: bool, output: Path | None) -> None:
    from tgen.discovery.layouts import propose_with_sheet
    from tgen.files import atomic_write
    from tgen.workers.iteration import in_worker

    if output and output.suffix.lower() != ".png":
        raise InputError(f"The contact sheet is a picture. End {output.name} in .png.")
    work = partial(
        propose_with_sheet,
        settings.profile[0],
        count,
        seed=settings.given_seed,
        options=settings.option_values,
        game=settings.game,
        engine=settings.engine,
        timeout=settings.timeout,
    )
    ((proposals, sheet),) = in_worker(work)
    names = (Path(f"layouts{f'-{n}' * (n > 1)}.png") for n in range(1, 1 << 30))
    with atomic_write(output := output or next(n for n in names if not n.exists())) as file:
        file.write(sheet)
    for number, each in enumerate(proposals, 1):
        # All but the first are comments, so that the output can be added to the profile.
        toml = (
            each["toml"]
            if number == 1
            else "".join(f"# {line}\n" for line in each["toml"].splitlines())
        )
        typer.echo(
            json.dumps(each) if as_json else f"\n# {number}. {each['title']}\n{toml}".rstrip()
        )
    typer.echo(f"{output} shows them. Add the right one to the profile.", err=True)
