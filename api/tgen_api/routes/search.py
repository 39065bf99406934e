"""Searches, whose results stream for as long as the client listens."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field, StrictBool, StrictInt

from tgen import limits
from tgen.errors import TgenError
from tgen.profile.schema.seeds import seed_in_json
from tgen.search import Hit, Search
from tgen.search.vocabulary import Vocabulary
from tgen_api.access import operator_router
from tgen_api.dependencies import ProfileName, ServiceDep
from tgen_api.problems import problems
from tgen_api.routes.bodies import AreaChoice, SeedText

router = operator_router("/v1/search", "search", problems(400, 401, 404, 413, 422))
open_router = APIRouter(prefix="/v1/search", tags=["search"])

_LINES = "application/x-ndjson"
_PROGRESS_SECONDS = 0.25
_COUNTS = ("done", "reached", "searched", "total", "found", "failed")
_STREAM: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "One JSON object a line: each `hit`, `progress`, then `end` or `error`. "
        "With `sort`, the hits come last, and each new one among the best comes at once as `best`.",
        "content": {_LINES: {}},
    }
}
_EXAMPLE = {"center": [32803, 32803], "radius": 2, "where": "max(ground) > 60", "limit": 3}


class PlaceSearch(AreaChoice):
    """One area, as for a job, and a condition."""

    where: str = Field(description="The condition.", max_length=limits.CONDITION_CHARACTERS)
    post: str | None = Field(None, description="A post-processor.", max_length=256)
    sort: str | None = Field(
        None,
        description="A measure, and perhaps `asc` or `desc`. Gives the `limit` best hits.",
        max_length=limits.CONDITION_CHARACTERS,
    )
    exact: StrictBool = Field(False, description="Do not rely on the preview's stated bounds.")
    estimate: StrictBool = Field(False, description="Guess from the preview: quick, maybe wrong.")
    limit: StrictInt | None = Field(None, description="Stop after so many hits.", ge=1)
    skip: StrictInt = Field(0, description="An earlier search's `done`, to go on from there.", ge=0)

    def how(self) -> dict[str, Any]:
        return self.model_dump(
            include={"where", "post", "sort", "exact", "estimate", "limit", "skip"}
        )


class SeedSearch(PlaceSearch):
    """The same, and the seeds in whose worlds the whole area is measured."""

    seeds: tuple[StrictInt | SeedText, StrictInt | SeedText] = Field(
        description="The first and the last."
    )


class Measures(BaseModel):
    layers: dict[str, list[str] | None] = Field(
        description="For `min`, `max`, `mean` and `share`: each one's categories, or null."
    )
    things: list[str] = Field(description="For `count` and `distance`.", examples=[["village"]])
    landmarks: list[str] = Field(description="Those of `things` that are found without chunks.")
    blocks: list[str] = Field(description="For `blocks`.", examples=[["sand"]])
    has_preview: bool


@open_router.get("/measures", responses=problems(404, 422))
def list_measures(
    service: ServiceDep,
    profile: ProfileName = None,
    post: Annotated[str | None, Query(description="A post-processor.", max_length=256)] = None,
) -> Measures:
    """What a condition may name."""
    world = service.world(profile or None).source(post or None).world
    known = Vocabulary.of(world.profile, world.post)
    return Measures(
        layers=known.layers,
        things=known.things,
        landmarks=sorted(known.landmarks - known.entities),
        blocks=known.blocks,
        has_preview=bool(world.profile.preview),
    )


@router.post("/places", response_class=Response, responses=_STREAM)
def find_places(
    wanted: Annotated[PlaceSearch, Body(examples=[_EXAMPLE])], service: ServiceDep
) -> Response:
    """The chunks that meet a condition, nearest the centre first. Nothing is stored."""
    world = wanted.world(service)
    return _stream(
        world.find_places(wanted.area(world.profile), **wanted.how()), world.profile.seed_bits
    )


@router.post("/seeds", response_class=Response, responses=_STREAM)
def find_seeds(
    wanted: Annotated[SeedSearch, Body(examples=[{**_EXAMPLE, "seeds": [1, 20]}])],
    service: ServiceDep,
) -> Response:
    """The seeds in whose world an area meets a condition, in order. Nothing is stored."""
    world, (first, last) = wanted.world(service), map(int, wanted.seeds)
    search = world.find_seeds(range(first, last + 1), wanted.area(world.profile), **wanted.how())
    return _stream(search, world.profile.seed_bits)


def _stream(search: Search, seed_bits: int) -> Response:
    lines = (f"{json.dumps(event)}\n" async for event in _events(search, seed_bits))
    # Or nginx would hold the lines back.
    return StreamingResponse(lines, media_type=_LINES, headers={"X-Accel-Buffering": "no"})


async def _events(search: Search, seed_bits: int) -> AsyncIterator[dict[str, Any]]:
    def state(kind: str) -> dict[str, Any]:
        return {"type": kind} | {name: getattr(search, name) for name in _COUNTS}

    def fields(hit: Hit) -> dict[str, Any]:
        seed = {"seed": seed_in_json(hit.seed, seed_bits)}
        return asdict(hit) | seed | (centre if hit.x is None else {})

    centre, due = dict(zip("xy", next(iter(search.area)), strict=True)), 0.0
    yield state("progress")
    try:
        with search.running() as advance:
            while step := await asyncio.wrap_future(advance()):
                if hit := search.note(step):
                    yield state("best" if search.is_sorted else "hit") | fields(hit)
                if time.monotonic() >= due:
                    due = time.monotonic() + _PROGRESS_SECONDS
                    yield state("progress")
    except TgenError as error:
        yield state("error") | {"detail": str(error)}
    else:
        for hit in search.best:
            yield state("hit") | fields(hit)
        cause = str(search.misses[0].fault) if search.misses else None
        failures = [
            {"seed": seed_in_json(miss.seed, seed_bits), "x": miss.x, "y": miss.y}
            for miss in search.misses
        ]
        yield state("end") | {"cause": cause, "failures": failures, "hint": search.hint}
