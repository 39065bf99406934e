"""`tgen verify`: check a profile on this machine."""

import signal
from typing import TYPE_CHECKING

import typer

from tgen.cli.options import with_settings

if TYPE_CHECKING:
    from tgen.world import Settings


def register(app: typer.Typer) -> None:
    app.command()(verify)


@with_settings("profile", "seed", "options", "engine", "timeout", "game")
def verify(settings: "Settings") -> None:
    """Check a profile's files, boot, chunks and known answers. The report is safe to share."""
    import platform
    from importlib.metadata import version

    from tgen.generator import verify as checks

    # The guest runs in this process, where Python's handlers would wait for it to stop.
    # Nothing is written, so there is nothing to clean up.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    typer.echo(
        f"tgen {version('tgen-service')}, Unicorn {version('unicorn')}, "
        f"Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    )
    failed = False
    for source in settings.profile:
        for finding in checks.verify(
            source,
            seed=settings.signed_seed,
            options=settings.option_values,
            game=settings.game,
            engine=settings.engine,
            timeout=settings.timeout,
        ):
            typer.echo(finding)
            failed |= finding.outcome == "FAILED"
    if failed:
        typer.echo("A check failed. `tgen chunk` gives the full report of a fault.", err=True)
        raise typer.Exit(1)
