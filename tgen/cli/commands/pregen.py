"""`tgen pregen`: fill the store with an area."""

import json
import sys
from contextlib import ExitStack
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from tgen.cli.options import Json, Post, Scheduler, with_area, with_settings
from tgen.cli.text import chunks, duration, size
from tgen.errors import TgenError

if TYPE_CHECKING:
    from tgen.jobs.job import Job
    from tgen.terrain.areas import Area
    from tgen.world import Service, Settings

DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Estimate the time and the disk space; store nothing.")
]


@with_settings()
@with_area
def pregen(
    area: "Area",
    settings: "Settings",
    post: Post = None,
    dry_run: DryRun = False,
    as_json: Json = False,
    scheduler: Scheduler = None,
) -> None:
    """Generate an AREA into the store, nearest its centre first.

    Stored chunks are skipped, so after any interruption the same command finishes the job.
    """
    from tgen.world import Service

    with Service(settings) as service:
        if dry_run:
            _print_estimate(service, area, post, as_json)
            return
        try:
            job = _run(service, area, post, scheduler)
        except KeyboardInterrupt:
            print("Stopped. The same command finishes the job.", file=sys.stderr)
            raise
    counts = job.model_dump(include={"total", "generated", "skipped", "failed"})
    summary = f"{job.generated:,} generated, {job.skipped:,} skipped, {job.failed:,} failed"
    print(json.dumps(counts) if as_json else f"{chunks(job.total)}: {summary}")
    _check_finished(job)


def _run(service: "Service", area: "Area", post: str | None, scheduler: str | None) -> "Job":
    from tgen.cli.progress import Progress
    from tgen.jobs.job import clip

    world = service.world()
    spec = world.source(post).world
    total = clip(area, spec).count
    if total < area.count:
        print(f"Left out, as outside the world: {chunks(area.count - total)}", file=sys.stderr)
    with ExitStack() as stack:
        filler = None
        if scheduler is not None:
            from tgen.sources.cluster import Cluster

            filler = stack.enter_context(Cluster(scheduler, service.backend, spec))
        progress = stack.enter_context(Progress(total))

        def show(job: "Job") -> None:
            progress.update(job.settled, worked=job.generated + job.failed)

        return service.jobs.run(world, area, post, filler=filler, watch=show)


def _check_finished(job: "Job") -> None:
    if job.state == "failed":
        raise TgenError(f"{job.error}\nOnce that is mended, the same command finishes the job.")
    if job.state != "done":
        raise TgenError(f"The job was {job.state} from elsewhere. The same command finishes it.")
    if job.failed:
        first = job.failures[0]
        raise TgenError(
            f"{job.failed:,} of {chunks(job.total)} failed, the first at {first.x},{first.y}: "
            f"{first.cause}\nThe same command tries again, and "
            f"`tgen chunk {first.x} {first.y}` prints a full report."
        )


def _print_estimate(service: "Service", area: "Area", post: str | None, as_json: bool) -> None:
    from tgen.jobs.estimate import estimate

    cost = estimate(service.backend, service.world().source(post).world, area)
    if as_json:
        print(json.dumps(asdict(cost)))
        return
    print(f"{chunks(cost.total)}: {cost.stored:,} stored, {cost.total - cost.stored:,} to generate")
    if cost.stored < cost.total:
        print(f"Time: about {duration(cost.seconds)} with --workers {service.settings.workers}")
        print(f"Disk: about {size(cost.bytes)} in {service.store.location}")
