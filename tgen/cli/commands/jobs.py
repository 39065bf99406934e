"""`tgen jobs`: see and steer the jobs of a store, whichever process runs them."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from tgen.cli.options import Json, with_settings
from tgen.cli.text import print_table, with_options

if TYPE_CHECKING:
    from tgen.jobs import Jobs
    from tgen.world import Settings

JobId = Annotated[str, typer.Argument(metavar="ID", help="An id from `tgen jobs list`.")]


@with_settings("store")
def list_jobs(settings: "Settings", as_json: Json = False) -> None:
    """Show the jobs, the oldest first."""
    jobs = _open(settings).list()
    if as_json:
        private = {"source", "pending"}
        print(json.dumps({"jobs": [job.model_dump(mode="json", exclude=private) for job in jobs]}))
        return
    print_table(
        ["ID", "STATE", "PROFILE", "SEED", "POST", "CHUNKS", "FAILED"],
        [
            [
                j.id,
                j.state,
                with_options(j.profile, j.options),
                j.seed,
                j.post,
                f"{j.settled:,}/{j.total:,}",
                j.failed,
            ]
            for j in jobs
        ],
    )
    for job in jobs:
        if job.state == "failed":
            print(f"{job.id}: {job.error}")


@with_settings("store")
def pause(job_id: JobId, settings: "Settings") -> None:
    """Stop a job until it is resumed."""
    print(f"Job {_open(settings).pause(job_id).id} is paused.")


@with_settings("store")
def resume(job_id: JobId, settings: "Settings") -> None:
    """Queue a paused or failed job again."""
    job = _open(settings).resume(job_id)
    print(f"Job {job.id} is queued, for a server on this store or the same `tgen pregen` command.")


@with_settings("store")
def cancel(job_id: JobId, settings: "Settings") -> None:
    """End a job. The chunks that it stored stay."""
    print(f"Job {_open(settings).cancel(job_id).id} is cancelled.")


def _open(settings: "Settings") -> "Jobs":
    from tgen.jobs import Jobs
    from tgen.sources.backend import Backend

    return Jobs(Backend(settings))
