"""Where a player can start."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from tgen.sources.backend import Backend
from tgen.sources.stored import Stored
from tgen.terrain.rings import Coordinates
from tgen.terrain.spawn_point import REACH, dry_spot, places_to_try
from tgen_api.dependencies import ServiceDep, SourceDep
from tgen_api.hangups import wait_for
from tgen_api.problems import Problem, problems

router = APIRouter(tags=["chunks"])


class SpawnPoint(BaseModel):
    """The block that a player's feet are in."""

    x: int = Field(description="In blocks, eastwards.", examples=[8397696])
    y: int = Field(description="In blocks, southwards.", examples=[8397696])
    z: int = Field(description="In blocks, upwards: just above the ground.", examples=[24])
    chunk: list[int] = Field(
        min_length=2, max_length=2, description="Its chunk's x and y.", examples=[[32803, 32803]]
    )


@router.get("/v1/spawn", responses=problems(404, 422, 500, 503, 504))
async def get_spawn_point(
    request: Request,
    source: SourceDep,
    service: ServiceDep,
    near: Annotated[
        str | None,
        Query(
            description="A block's x,y, to look from in place of home.",
            pattern="^-?[0-9]{1,16},-?[0-9]{1,16}$",
        ),
    ] = None,
) -> SpawnPoint:
    """Bare, dry ground under the open sky, in the profile's `home` or else around it.

    It generates the chunks that it looks at. A world always gives the same answer.
    """
    profile = source.world.profile
    x, y = (int(each) // profile.chunk_size for each in near.split(",")) if near else profile.home
    profile.check(x, y)
    return await wait_for(request, _find, source, service.backend, (x, y))


async def _find(source: Stored, backend: Backend, first: Coordinates) -> SpawnPoint:
    profile, convert = source.world.profile, backend.encoder.convert
    raw = backend.source(profile, source.world.seed)
    for place in places_to_try(first, profile.bounds, profile.chunk_size):
        # Post-processing may flood land but dries none, and may need thousands of raw chunks.
        spot = await convert(await raw.chunk(*place), dry_spot)
        if spot and source.world.post:
            spot = await convert(await source.chunk(*place), dry_spot)
        if spot:
            return SpawnPoint(x=spot.x, y=spot.y, z=spot.z, chunk=[*place])
    raise Problem(
        404,
        f"No dry land was found in the chunks sampled within {REACH:,} blocks. "
        "Use another seed, or look further with tgen find places.",
    )
