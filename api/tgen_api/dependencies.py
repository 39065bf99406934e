"""What routes ask for. The functions are async because FastAPI gives plain ones a thread each."""

from collections.abc import Mapping
from typing import Annotated, NamedTuple

from fastapi import Depends, Path, Query, Request
from pydantic import BeforeValidator

from tgen.generator.seeds import read_seed
from tgen.sources.stored import Stored
from tgen.world import Service

OPTION_PREFIX = "option."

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
    int | None,
    Query(
        description="Signed or not, of the profile's `seed_bits`; decimal, or hexadecimal after "
        "`0x`. Default: the server's.",
        examples=[26879],
        ge=-(2**63),
        lt=2**64,
    ),
    BeforeValidator(read_seed),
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


class WorldQuery(NamedTuple):
    profile: str | None
    seed: int | None
    options: dict[str, str]
    post: str | None


async def world_query(
    request: Request, profile: ProfileName = None, seed: Seed = None, post: PostName = None
) -> WorldQuery:
    return WorldQuery(profile or None, seed, options_in(request.query_params), post or None)


async def _source(request: Request, asked: Annotated[WorldQuery, Depends(world_query)]) -> Stored:
    world = (await _service(request)).world(asked.profile, asked.seed, asked.options)
    return world.source(asked.post)


ServiceDep = Annotated[Service, Depends(_service)]
SourceDep = Annotated[Stored, Depends(_source)]
