"""The list of commands, and running the one that was asked for."""

import atexit
import gc
import io
import logging
import os
import re
import signal
import sys
from collections import Counter
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from tgen.cli.commands import jobs, store
from tgen.cli.commands.capture import capture
from tgen.cli.commands.chunk import chunk
from tgen.cli.commands.discover import discover
from tgen.cli.commands.dump import dump
from tgen.cli.commands.export import export
from tgen.cli.commands.find import find_places, find_seeds
from tgen.cli.commands.inspect import inspect
from tgen.cli.commands.pregen import pregen
from tgen.cli.commands.serve import serve
from tgen.cli.commands.train import train
from tgen.cli.commands.verify import verify
from tgen.cli.failures import explain
from tgen.cli.options import Command

_COMMANDS = (capture, chunk, discover, dump, export, inspect, pregen, serve, train, verify)
_GROUPS: dict[str, tuple[str, dict[str, Command]]] = {
    "find": (
        "Search for seeds or places. Nothing is stored.",
        {"seeds": find_seeds, "places": find_places},
    ),
    "jobs": (
        "List, pause, resume or cancel pre-generation jobs.",
        {"list": jobs.list_jobs, "pause": jobs.pause, "resume": jobs.resume, "cancel": jobs.cancel},
    ),
    "store": (
        "Show what the store holds, or remove worlds.",
        {"list": store.list_worlds, "remove": store.remove},
    ),
}
_TAKE_SEVERAL_PROFILES = ("serve", "remove", "train")


def main() -> None:
    # As an exception, SIGTERM lets commands remove partial files and save their progress.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Collecting garbage on the way out would take a fifth of a short command.
    atexit.register(gc.freeze)
    _log_to_standard_error()
    # On Windows a pipe or a file gets the local code page, which lacks most characters.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        create_app()(args=[_not_an_option(word) for word in sys.argv[1:]], prog_name="tgen")
    except Exception as error:
        if _debugging():
            raise
        print(explain(error), file=sys.stderr)
        sys.exit(1)


def create_app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_tgen)
    for command in _COMMANDS:
        app.command(cls=_Command)(command)
    for name, (summary, members) in _GROUPS.items():
        app.add_typer(group := typer.Typer(no_args_is_help=True), name=name, help=summary)
        for member, command in members.items():
            group.command(member, cls=_Command)(command)
    return app


class _Command(TyperCommand):
    """Left to itself, the parser keeps the last value of an option and drops the others."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and not self._may_repeat(option):
                name = " or ".join([max(option.opts, key=len), *option.secondary_opts])
                ctx.fail(f"{name} is given {times} times, but takes one value. Give it once.")
        return super().parse_args(ctx, args)

    def _may_repeat(self, option: TyperOption) -> bool:
        if option.name == "profile":
            return self.name in _TAKE_SEVERAL_PROFILES
        return option.multiple or (option.is_flag and not option.secondary_opts)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"tgen {version('tgen-service')}")
        raise typer.Exit


def _tgen(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Run a game's own terrain generator, and serve what it makes."""


def _not_an_option(word: str) -> str:
    """Keep the parser from taking a negative number for an option. `int` ignores the space."""
    return f" {word}" if re.fullmatch(r"-\d+", word) else word


def _debugging() -> bool:
    return os.environ.get("TGEN_DEBUG", "") not in ("", "0")


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar swaps the stream to print above itself.
        try:
            print(self.format(record), file=sys.stderr, flush=True)
        except OSError:
            self.handleError(record)


def _log_to_standard_error() -> None:
    log = logging.getLogger("tgen")
    log.setLevel(logging.DEBUG if _debugging() else logging.INFO)
    log.handlers = [_StandardError()]
    log.propagate = False
