"""What routes ask for. The functions are async because FastAPI gives plain ones a thread each."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import Depends, Path, Query, Request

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
        description="Signed or not, of the profile's `seed_bits`. Default: the server's.",
        examples=[26879],
        ge=-(2**63),
        lt=2**64,
    ),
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


async def _source(
    request: Request, profile: ProfileName = None, seed: Seed = None, post: PostName = None
) -> Stored:
    options = options_in(request.query_params)
    return (await _service(request)).world(profile or None, seed, options).source(post or None)


ServiceDep = Annotated[Service, Depends(_service)]
SourceDep = Annotated[Stored, Depends(_source)]
