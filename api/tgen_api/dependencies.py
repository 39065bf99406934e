"""What routes ask for. The functions are async because FastAPI gives plain ones a thread each."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import Depends, Path, Query, Request
from pydantic import AfterValidator

from tgen.profile.schema.seeds import read_seed
from tgen.sources.stored import Stored
from tgen.world import Service

OPTION_PREFIX = "option."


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
    world = service.world(profile or None, number, options_in(request.query_params))
    return world.source(post or None)


ServiceDep = Annotated[Service, Depends(_service)]
SourceDep = Annotated[Stored, Depends(source_of)]
