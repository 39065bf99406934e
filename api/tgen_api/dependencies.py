"""What routes ask for. The functions are async because FastAPI gives plain ones a thread each."""

from typing import Annotated

from fastapi import Depends, Path, Query, Request

from tgen.sources.stored import Stored
from tgen.world import Service

ChunkX = Annotated[int, Path(description="The chunk's x.", examples=[32803])]
ChunkY = Annotated[int, Path(description="The chunk's y.", examples=[32803])]
ProfileName = Annotated[
    str | None,
    Query(description="A name from `/v1/profiles`. Default: the first.", max_length=256),
]
Seed = Annotated[
    int | None,
    Query(
        description="32 bits, signed or not. Default: the server's.",
        examples=[26879],
        ge=-(2**31),
        le=2**32 - 1,
    ),
]
PostName = Annotated[
    str | None,
    Query(description="A post-processor from `/v1/profiles`. Default: none.", max_length=256),
]


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _source(
    request: Request, profile: ProfileName = None, seed: Seed = None, post: PostName = None
) -> Stored:
    return (await _service(request)).world(profile or None, seed).source(post or None)


ServiceDep = Annotated[Service, Depends(_service)]
SourceDep = Annotated[Stored, Depends(_source)]
