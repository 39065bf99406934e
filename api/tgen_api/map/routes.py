"""The map's routes."""

from functools import cache
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from pydantic import BaseModel, Field

from tgen.terrain.layers import choose_layer
from tgen.tiles import (
    CHUNK_ZOOM,
    NEAR_ZOOM,
    Column,
    Markers,
    Tile,
    Tiler,
    TileState,
    check_tile,
    markers_of,
)
from tgen_api.dependencies import ChunkX, ChunkY, ServiceDep, SourceDep
from tgen_api.etags import ENCODING, etag_of, not_modified
from tgen_api.hangups import wait_for
from tgen_api.map.page import render_page, static_files
from tgen_api.problems import Problem, problems

router = APIRouter(tags=["map"])

# The system's own table may be wrong, and browsers refuse a module of the wrong type.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_TILE_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "The tile. Chunks that are not stored are transparent; failed ones are red.",
        "content": {"image/png": {}},
        "headers": {
            "Tile-State": {
                "description": "`complete` never changes; `partial` may, as chunks are stored; "
                "`building` will if asked for again; `failed` has a chunk that failed.",
                "schema": {"type": "string", "enum": list(TileState)},
            }
        },
    },
    304: {"description": "The client's copy is current."},
}


class ColumnAnswer(BaseModel):
    column: Column | None = Field(description="Null where the chunk has not been generated.")


async def _tiler(request: Request) -> Tiler:
    tiler: Tiler = request.app.state.tiler
    return tiler


TilerDep = Annotated[Tiler, Depends(_tiler)]


@router.get("/", include_in_schema=False)
async def get_map(request: Request) -> Response:
    return _revalidated(request, _page(), "text/html")


@router.get("/static/{name:path}", include_in_schema=False)
def get_map_file(request: Request, name: str) -> Response:
    path = static_files().get(name)
    if path is None:
        raise Problem(404, "The map has no such file.")
    response = _revalidated(request, path.read_bytes(), _MEDIA_TYPES.get(path.suffix, "text/plain"))
    if name.startswith("vendor/"):
        # A library's version is in its path.
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
    return response


@router.get(
    "/v1/tiles/{z}/{x}/{y}.png",
    response_class=Response,
    responses=_TILE_RESPONSES | problems(404, 422, 503),
)
async def get_tile(
    request: Request,
    z: Annotated[int, Path(description="The zoom.", ge=0, le=CHUNK_ZOOM, examples=[CHUNK_ZOOM])],
    x: Annotated[int, Path(description="The tile's column.", examples=[32803])],
    y: Annotated[int, Path(description="The tile's row, counted downwards.", examples=[32803])],
    source: SourceDep,
    tiler: TilerDep,
    layer: Annotated[
        str,
        Query(
            description="What the colours show: `colour`, `height`, `ground` or one of the "
            "profile's layers.",
            examples=["colour"],
        ),
    ] = "colour",
) -> Response:
    """A hill-shaded tile of 2¹⁶⁻ᶻ chunks a side.

    Zooms 15 and 16 generate the chunks they need. Farther ones show only what is stored.
    """
    check_tile(source, tile := Tile(z, x, y))
    layer = choose_layer(source.world.profile.spec.layout.layers, layer)
    # A whole near tile follows from its name, so a client's copy is confirmed without drawing.
    final_etag = etag_of(ENCODING, source.world.key, z, x, y, layer)
    if z >= NEAR_ZOOM and not_modified(request, final_etag, exists=False):
        response = _revalidated(request, b"", "image/png", final_etag)
        response.headers["Tile-State"] = TileState.COMPLETE
        return response

    picture = await wait_for(request, tiler.picture, source, tile, layer)
    final = z >= NEAR_ZOOM and picture.state is TileState.COMPLETE
    response = _revalidated(request, picture.png, "image/png", final_etag if final else None)
    response.headers["Tile-State"] = picture.state
    return response


@router.get("/v1/map/columns/{x}/{y}", responses=problems(404, 422, 503))
async def get_column(
    request: Request,
    x: Annotated[int, Path(description="The block's x in the world.", examples=[8397696])],
    y: Annotated[int, Path(description="The block's y in the world.", examples=[8397696])],
    source: SourceDep,
    tiler: TilerDep,
) -> ColumnAnswer:
    """The top of one column of blocks. This never generates a chunk."""
    return ColumnAnswer(column=await wait_for(request, tiler.column, source, x, y))


@router.get("/v1/map/markers/{x}/{y}", responses=problems(404, 422, 500, 503, 504))
async def get_markers(
    request: Request, x: ChunkX, y: ChunkY, source: SourceDep, service: ServiceDep
) -> Markers:
    """A chunk's entities, named and placed for a map."""
    source.world.profile.check(x, y)
    data = await wait_for(request, source.chunk, x, y)
    return await wait_for(request, service.backend.encoder.convert, data, markers_of)


@cache
def _page() -> bytes:
    return render_page().encode()


def _revalidated(
    request: Request, body: bytes, media_type: str, etag: str | None = None
) -> Response:
    """Clients may keep it but must ask first, since an upgrade or a new profile keeps the URL."""
    headers = {"ETag": etag or etag_of(body), "Cache-Control": "no-cache"}
    if not_modified(request, headers["ETag"]):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type=media_type)
