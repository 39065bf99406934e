"""`tgen capture`: run a game, and keep a dump of it."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tgen.cli.options import with_settings

if TYPE_CHECKING:
    from tgen.world import Settings


@with_settings("profile", "seed", "options", "engine", "game")
def capture(
    settings: "Settings",
    command: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[-- COMMAND]",
            help="What starts the game. {seed} and {OPTION} stand for their values.",
        ),
    ] = None,
) -> None:
    """Run a game on Linux, stop it at the profile's generator, and save the profile's dump.

    A built-in profile needs no command. A dump holds the game's memory, so do not share it.
    """
    from tempfile import TemporaryDirectory

    from tgen.capture.capture import capture as run
    from tgen.workers.iteration import in_worker

    # The parser was kept from taking negative numbers for options by a space before each.
    words = [each.strip() if each.strip().lstrip("-").isdigit() else each for each in command or ()]
    with TemporaryDirectory(prefix="tgen-capture-") as scratch:
        lines = partial(
            run,
            settings.profile[0],
            words,
            Path(scratch),
            seed=settings.given_seed,
            options=settings.option_values,
            game=settings.game,
            engine=settings.engine,
        )
        for line in in_worker(lines):
            typer.echo(line)
