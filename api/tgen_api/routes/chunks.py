"""One chunk, in any format."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, Field

from tgen.terrain.entities import Item, Spawn, StaticObject
from tgen.terrain.formats import FORMATS, HEIGHT_PNG
from tgen.world import World
from tgen_api.caching import etag_of, not_modified
from tgen_api.compression import accepts_gzip
from tgen_api.dependencies import ChunkX, ChunkY, PostDep, WorldDep
from tgen_api.encoding import Body
from tgen_api.problems import Problem, problems

router = APIRouter(prefix="/v1/chunks", tags=["chunks"])

_COMPRESSED_ALREADY = {"npz", "png", "tgc"}
_TGC_HEAD = 64
"""A .tgc starts with its checksum, its place and its lengths, so its head stands for all of it."""

Format = Annotated[str, Path(examples=["png"], json_schema_extra={"enum": list(FORMATS)})]
Layer = Annotated[
    Literal["colour", "height"],
    Query(description="What a `png` shows: a shaded picture, or 16-bit heights."),
]
Grid = Annotated[list[list[int]], Field(examples=[[[12, 13], [12, 14]]])]


class Surface(BaseModel):
    """Each column's highest solid block."""

    type: Grid
    colour: Grid = Field(description="0xRRGGBB.", examples=[[[5282884, 5282884]] * 2])
    water_depth: Grid = Field(description="Blocks of water above it.", examples=[[[0, 0]] * 2])


class Entities(BaseModel):
    """Positions are world x, y, z, in 1/65536 of a block."""

    static_objects: list[StaticObject]
    spawns: list[Spawn]
    items: list[Item]


class ChunkDocument(BaseModel):
    """Arrays are indexed [y][x]. x runs east, y south, and z up."""

    x: int = Field(examples=[32803])
    y: int = Field(examples=[32803])
    size: int = Field(description="Columns along a side.", examples=[2])
    heights: Grid = Field(description="z just above the highest solid block.")
    surface: Surface
    entities: Entities
    values: list[list[float | None]] | None = Field(
        None, description="Grid layouts only: the guest's numbers, with null for NaN and infinity."
    )


def _answers(*media_types: str) -> dict[int | str, dict[str, Any]]:
    return {
        200: {"model": ChunkDocument, "content": {name: {} for name in media_types}},
        304: {"description": "`If-None-Match` names the chunk's present `ETag`."},
        **problems(404, 422, 500, 503, 504),
    }


@router.get("/{x}/{y}.{format}", responses=_answers(*FORMATS.values()))
async def get_chunk_file(
    request: Request,
    x: ChunkX,
    y: ChunkY,
    format: Format,
    world: WorldDep,
    post: PostDep,
    layer: Layer = "colour",
) -> Response:
    """A chunk as data (`json`, `npz`, `tgc`), a picture (`png`) or a model (`vox`, `qb`, `glb`).

    A heightmap (`r16`, or `png` with `layer=height`) holds each height plus 32768.
    """
    if format not in FORMATS:
        raise Problem(404, f"There is no format {format[:20]!r}. Use one of {', '.join(FORMATS)}.")
    return await _answer(request, world, x, y, post, format, layer)


FILE_ROUTE = router.routes[-1]


@router.get("/{x}/{y}", responses=_answers())
async def get_chunk(
    request: Request, x: ChunkX, y: ChunkY, world: WorldDep, post: PostDep
) -> Response:
    """A chunk's heights, surface and entities. It is generated if the store lacks it."""
    return await _answer(request, world, x, y, post, "json")


async def _answer(
    request: Request,
    world: World,
    x: int,
    y: int,
    post: str | None,
    extension: str,
    layer: str = "colour",
) -> Response:
    state = request.app.state
    body = as_stored(world, post, await state.fetcher.fetch(request, world, x, y, post))
    if extension != "tgc":
        gzip = extension not in _COMPRESSED_ALREADY and accepts_gzip(request.headers)
        form = HEIGHT_PNG if (extension, layer) == ("png", "height") else extension
        body = await state.encoder.encode(request, body, form, gzip)
    return respond(request, body, extension)


def as_stored(world: World, post: str | None, data: bytes) -> Body:
    return Body(data, etag_of(world.key(post), data[:_TGC_HEAD]))


def respond(request: Request, body: Body, extension: str) -> Response:
    # Not "immutable": the same address gives other terrain once the operator changes a profile.
    max_age = request.app.state.settings.max_age
    headers = {"ETag": body.etag, "Cache-Control": f"public, max-age={max_age}"}
    if extension not in _COMPRESSED_ALREADY:
        headers["Vary"] = "Accept-Encoding"
    if not_modified(request, body.etag):
        return Response(status_code=304, headers=headers)
    if body.gzip:
        headers["Content-Encoding"] = "gzip"
    return Response(body.data, headers=headers, media_type=FORMATS[extension])
