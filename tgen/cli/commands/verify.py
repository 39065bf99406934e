"""`tgen verify`: check a profile on this machine."""

from functools import partial
from typing import TYPE_CHECKING

import typer

from tgen.cli.options import with_settings

if TYPE_CHECKING:
    from tgen.world import Settings


@with_settings("profile", "seed", "options", "engine", "timeout", "game")
def verify(settings: "Settings") -> None:
    """Check a profile's files, boot, chunks and known answers. The report is safe to share."""
    import platform
    from importlib.metadata import version

    from tgen.generator.verify import report as checks
    from tgen.workers.iteration import in_worker

    typer.echo(
        f"tgen {version('tgen-service')}, Unicorn {version('unicorn')}, "
        f"Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    )
    failed = False
    for source in settings.profile:
        findings = partial(
            checks.verify,
            source,
            seed=settings.given_seed,
            options=settings.option_values,
            game=settings.game,
            engine=settings.engine,
            timeout=settings.timeout,
        )
        for finding in in_worker(findings):
            typer.echo(finding)
            failed |= finding.outcome == "FAILED"
    if failed:
        typer.echo("A check failed. `tgen chunk` gives the full report of a fault.", err=True)
        raise typer.Exit(1)
