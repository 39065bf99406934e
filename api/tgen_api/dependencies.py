"""What routes ask for. The functions are async because FastAPI gives plain ones a thread each."""

import re
from collections.abc import Mapping
from typing import Annotated

from fastapi import Depends, Path, Query, Request
from pydantic import AfterValidator

from tgen.generator import Profile
from tgen.profile.schema.seeds import read_seed
from tgen.sources.stored import Stored
from tgen.terrain.level import not_for_levels
from tgen.world import Service
from tgen_api.hangups import wait_for

OPTION_PREFIX = "option."
_TERRAIN_ONLY = {
    "3d": "3D view",
    "coarse": "coarse chunks",
    "columns": "columns of blocks",
    "landmarks": "landmarks",
    "luanti": "Luanti nodes",
    "markers": "markers but those of /v1/map/level",
    "preview": "preview",
    "spawn": "spawn point",
    "terrain": "terrain tiles",
    "tiles": "tiles of a web map",
}


def in_decimal(seed: str) -> str:
    return str(read_seed(seed))


ChunkX = Annotated[int, Path(description="The chunk's x.", examples=[32803])]
ChunkY = Annotated[int, Path(description="The chunk's y.", examples=[32803])]
ProfileName = Annotated[
    str | None,
    Query(
        description="A name from `/v1/profiles`. Default: the first. "
        "Set each of its options with a parameter `option.NAME`.",
        max_length=256,
    ),
]
Seed = Annotated[
    # Text, because a generated JavaScript client would round a number of 64 bits.
    str | None,
    Query(
        description="A whole number of the profile's `seed_bits`, signed or not, in decimal or "
        "after `0x` in hexadecimal. Default: the server's.",
        examples=["26879"],
        max_length=64,
    ),
    AfterValidator(in_decimal),
]
PostName = Annotated[
    str | None,
    Query(description="A post-processor from `/v1/profiles`. Default: none.", max_length=256),
]


def options_in(query: Mapping[str, str]) -> dict[str, str]:
    given = (name for name in query if name.startswith(OPTION_PREFIX))
    return {name.removeprefix(OPTION_PREFIX): query[name] for name in given}


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def source_of(
    request: Request, profile: ProfileName = None, seed: Seed = None, post: PostName = None
) -> Stored:
    service: Service = request.app.state.service
    number = None if seed is None else int(seed)
    chosen, number = service.choose(profile or None, number, options_in(request.query_params))
    return service.backend.source(await bounded(request, chosen, number), number, post or None)


async def bounded(request: Request, profile: Profile, seed: int) -> Profile:
    if not profile.lacks_bounds:
        return profile
    service: Service = request.app.state.service
    return await wait_for(request, service.backend.bounded, profile, seed)


async def terrain_of(request: Request, source: Annotated[Stored, Depends(source_of)]) -> Stored:
    """For the routes that make no sense for a level."""
    if source.world.profile.level:
        path = request.scope["route"].path
        words = (_TERRAIN_ONLY.get(each) for each in re.split("[/.]", path))
        raise not_for_levels(next(filter(None, words), path))
    return source


ServiceDep = Annotated[Service, Depends(_service)]
SourceDep = Annotated[Stored, Depends(terrain_of)]
