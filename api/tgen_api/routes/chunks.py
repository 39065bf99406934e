"""One chunk, in any format."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from starlette.types import Receive, Scope, Send

from tgen.cubeworld.entities import Item, Spawn, StaticObject
from tgen.formats import MEDIA_TYPES, check_format, levels, tiled, with_layer
from tgen.sources.encoder import Encoder
from tgen.sources.stored import Stored
from tgen.terrain.description import Description
from tgen.terrain.layers import choose_layer
from tgen.terrain.level import TILE_SET
from tgen_api.dependencies import ChunkX, ChunkY, PostName, ProfileName, Seed, source_of
from tgen_api.etags import ENCODING, etag_of, not_modified
from tgen_api.hangups import wait_for
from tgen_api.middleware.compression import accepts_gzip
from tgen_api.parameters import HotRoute
from tgen_api.problems import Problem, problems

router = APIRouter(prefix="/v1/chunks", tags=["chunks"], route_class=HotRoute)

_COMPRESSED_ALREADY = {"npz", "png", "tgc"}
_SLICE_BYTES = 1 << 18
_TGC_HEAD = 64
"""A .tgc starts with its checksum, its place and its lengths, so its head stands for all of it."""

Format = Annotated[str, Path(examples=["png"], json_schema_extra={"enum": list(MEDIA_TYPES)})]
Layer = Annotated[
    str,
    Query(
        description="What a `png` or `r16` shows: `colour` or one of the profile's layers as a "
        "shaded picture; `height`, or `ground` without plants and buildings, in 16 bits. "
        "A level has `tiles`, with no labels, and `tileset`.",
        examples=["colour"],
    ),
]
Grid = Annotated[list[list[int]], Field(examples=[[[12, 13], [12, 14]]])]


class Surface(BaseModel):
    """Each column's highest solid block."""

    type: Grid
    colour: Grid = Field(description="0xRRGGBB.", examples=[[[5282884, 5282884]] * 2])
    water_depth: Grid = Field(description="Blocks of water above it.", examples=[[[0, 0]] * 2])


class Entities(BaseModel):
    """Positions are world x, y, z, in 1/65536 of a block. A profile may declare more groups."""

    model_config = ConfigDict(extra="allow")

    static_objects: list[StaticObject]
    spawns: list[Spawn]
    items: list[Item]


class ChunkDocument(BaseModel):
    """Arrays are indexed [y][x]. x runs east, y south, and z up."""

    x: int = Field(description="In chunks.", examples=[32803])
    y: int = Field(description="In chunks.", examples=[32803])
    size: int = Field(description="Columns along a side.", examples=[2])
    heights: Grid = Field(description="In blocks: z just above the highest solid one.")
    surface: Surface
    entities: Entities
    values: list[list[float | None]] | None = Field(
        None, description="Grid layouts only: the guest's numbers, with null for NaN and infinity."
    )
    layers: dict[str, list[list[float | None]]] | None = Field(
        None, description="The profile's layers, each at its own resolution."
    )
    description: Description | None = Field(
        None, description="What the ids and layers mean. Absent for the classic block types."
    )


class LevelDocument(BaseModel):
    """What a profile of levels gives. Arrays are indexed [y][x]."""

    width: int = Field(description="In tiles.", examples=[2])
    height: int = Field(description="In tiles.", examples=[2])
    origin: list[int] = Field(description="The game's own x and y of tile (0, 0).")
    tiles: Grid
    entities: dict[str, list[dict[str, Any]]] = Field(
        description="By group. Each has its fields, and a `position`: x and y in tiles."
    )
    layers: dict[str, list[list[float | None]]] | None = None
    description: dict[str, list[dict[str, Any]]] = Field(
        description="`tiles` has the `id`, `name`, `colour` and `solid` of each that occurs."
    )


def _answers(*media_types: str) -> dict[int | str, dict[str, Any]]:
    return {
        200: {
            "model": ChunkDocument | LevelDocument,
            "content": {name: {} for name in media_types},
        },
        304: {"description": "`If-None-Match` names the chunk's present `ETag`."},
        **problems(404, 422, 500, 503, 504),
    }


@router.get("/{x}/{y}.{format}", responses=_answers(*MEDIA_TYPES.values()))
async def get_chunk_file(
    request: Request,
    x: ChunkX,
    y: ChunkY,
    format: Format,
    layer: Layer = "colour",
    profile: ProfileName = None,
    seed: Seed = None,
    post: PostName = None,
) -> Response:
    """A chunk as data (`json`, `npz`, `tgc`), a picture (`png`) or a model (`vox`, `qb`, `glb`).

    A heightmap (`r16`, or `png` with `layer=height` or `ground`) holds each height plus 32768.
    A level comes as `json`, `npz`, `tgc`, `png`, or `tmj` with the tile set `png?layer=tileset`.
    """
    if format not in MEDIA_TYPES:
        known = ", ".join(MEDIA_TYPES)
        raise Problem(404, f"There is no format {format[:20]!r}. Use one of {known}.")
    source = await source_of(request, profile, seed, post)
    choose = levels.choose_layer if source.world.profile.level else choose_layer
    layer = choose(source.world.layers, layer)
    if layer != "colour" and with_layer(format, layer) == format:
        raise Problem(422, f"Only .png and .r16 show one layer. Leave it out for .{format}.")
    return await answer(request, source, x, y, format, layer)


FILE_ROUTE = router.routes[-1]


@router.get("/{x}/{y}", responses=_answers())
async def get_chunk(
    request: Request,
    x: ChunkX,
    y: ChunkY,
    profile: ProfileName = None,
    seed: Seed = None,
    post: PostName = None,
) -> Response:
    """A chunk's heights, surface and entities. It is generated if the store lacks it."""
    return await answer(request, await source_of(request, profile, seed, post), x, y, "json")


async def answer(
    request: Request, source: Stored, x: int, y: int, extension: str, layer: str = "colour"
) -> Response:
    source.world.profile.check(x, y)
    check_format(extension, is_level=bool(source.world.profile.level))
    body = source.peek(x, y) or await wait_for(request, source.chunk, x, y)
    gzip = extension not in _COMPRESSED_ALREADY and accepts_gzip(request.headers)
    form = with_layer(extension, layer)
    encoding = () if form == "tgc" else (form, gzip, ENCODING)
    etag = etag_of(source.world.key, body[:_TGC_HEAD], *encoding)

    state = request.app.state
    headers = {"ETag": etag, "Cache-Control": f"public, max-age={state.settings.max_age}"}
    if extension not in _COMPRESSED_ALREADY:
        headers["Vary"] = "Accept-Encoding"
    if not_modified(request, etag):
        return Response(status_code=304, headers=headers)
    if encoding:
        encoder: Encoder = state.service.backend.encoder
        kept = encoder.files.peek(etag)
        if layer == TILE_SET and source.world.profile.level:
            name = await wait_for(request, encoder.convert, body, tiled.tile_set_name)
            headers["Content-Disposition"] = f'attachment; filename="{name}"'
        body = kept or await wait_for(request, encoder.file, etag, body, form, gzip)
    if gzip:
        headers["Content-Encoding"] = "gzip"
    return _Sliced(body, headers=headers, media_type=MEDIA_TYPES[extension])


class _Sliced(Response):
    """Sent as fast as the client reads. Sent whole, it would be copied for each slow client."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        for start in range(0, len(self.body), _SLICE_BYTES):
            end = start + _SLICE_BYTES
            part, more = self.body[start:end], end < len(self.body)
            await send({"type": "http.response.body", "body": part, "more_body": more})
