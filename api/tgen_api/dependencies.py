"""What routes ask for. The functions are async because FastAPI gives plain ones a thread each."""

from typing import Annotated

from fastapi import Depends, Path, Query, Request

from tgen.world import Service, World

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


async def _world(request: Request, profile: ProfileName = None, seed: Seed = None) -> World:
    return (await _service(request)).world(profile or None, seed)


async def _post(post: PostName = None) -> str | None:
    return post or None


ServiceDep = Annotated[Service, Depends(_service)]
WorldDep = Annotated[World, Depends(_world)]
PostDep = Annotated[str | None, Depends(_post)]
