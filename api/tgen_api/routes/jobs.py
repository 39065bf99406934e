"""Pre-generation jobs. The routes are plain functions, so their SQLite calls get a thread."""

from datetime import datetime
from typing import Annotated

from fastapi import Body, Path, Request, Response
from fastapi.openapi.models import Example
from pydantic import BaseModel, ConfigDict, Field

from tgen.jobs import Failure, State
from tgen.sources.spec import WorldRecord
from tgen_api.access import operator_router
from tgen_api.dependencies import ServiceDep
from tgen_api.problems import problems
from tgen_api.routes.bodies import AreaChoice

router = operator_router("/v1/jobs", "jobs", problems(401, 422, 503))

JobId = Annotated[str, Path(description="The job's `id`.", max_length=64)]


class NewJob(AreaChoice):
    """One area: `rect`, `center` with `radius`, or `chunks`. It is clipped to the world."""

    post: str | None = Field(None, description="A post-processor.", max_length=256)


_EXAMPLES = {
    "circle": Example(value={"center": [32803, 32803], "radius": 2, "shape": "circle"}),
    "rectangle": Example(value={"rect": [32800, 32800, 32803, 32801], "seed": 7}),
    "list": Example(value={"chunks": [[32803, 32803], [32810, 32790]]}),
}


class Job(WorldRecord):
    model_config = ConfigDict(from_attributes=True)

    id: str
    state: State
    post: str | None
    bounds: tuple[int, int, int, int] = Field(
        description="The box around the area, in chunks.", examples=[[32801, 32801, 32805, 32805]]
    )
    total: int = Field(examples=[25])
    generated: int = Field(description="Made and stored.", examples=[12])
    skipped: int = Field(description="In the store already.", examples=[1])
    failed: int = Field(examples=[0])
    failures: list[Failure] = Field(description="The first failed chunks, with their causes.")
    error: str | None = Field(description="What stopped the whole job.")
    created: datetime


class Jobs(BaseModel):
    jobs: list[Job]


class Failures(BaseModel):
    failures: list[Failure]


@router.post("", status_code=201, responses=problems(400, 404, 413))
def create_job(
    new: Annotated[NewJob, Body(openapi_examples=_EXAMPLES)],
    service: ServiceDep,
    request: Request,
    response: Response,
) -> Job:
    """Store every chunk of an area, nearest the centre first, behind any client's request."""
    job = service.jobs.create(new.world(service), new.area(), new.post)
    response.headers["Location"] = request.url_for("get_job", id=job.id).path
    return Job.model_validate(job)


@router.get("")
def list_jobs(service: ServiceDep) -> Jobs:
    return Jobs(jobs=[Job.model_validate(job) for job in service.jobs.list()])


@router.get("/{id}", responses=problems(404))
def get_job(id: JobId, service: ServiceDep) -> Job:
    return Job.model_validate(service.jobs.get(id))


@router.post("/{id}/pause", responses=problems(404, 409))
def pause_job(id: JobId, service: ServiceDep) -> Job:
    """A paused job stays paused across restarts."""
    return Job.model_validate(service.jobs.pause(id))


@router.post("/{id}/resume", responses=problems(404, 409))
def resume_job(id: JobId, service: ServiceDep) -> Job:
    return Job.model_validate(service.jobs.resume(id))


@router.post("/{id}/cancel", responses=problems(404, 409))
def cancel_job(id: JobId, service: ServiceDep) -> Job:
    """The chunks that the job has stored stay."""
    return Job.model_validate(service.jobs.cancel(id))


@router.post("/{id}/retry", responses=problems(404, 409))
def retry_job(id: JobId, service: ServiceDep) -> Job:
    """Run a job again that is done but had failures. It skips the chunks that are stored."""
    return Job.model_validate(service.jobs.retry(id))


@router.get("/{id}/failures", responses=problems(404))
def list_failures_left(id: JobId, service: ServiceDep) -> Failures:
    """Those of the job's `failures` whose chunks nothing has stored since."""
    return Failures(failures=list(service.jobs.failures_left(id)))
