"""The map's routes."""

from functools import cache
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, Field

from tgen.tiles.features import Column, Landmarks, Markers, PreviewColumn, markers_of
from tgen.tiles.legend import PreviewLegend
from tgen_api.dependencies import ChunkX, ChunkY, ServiceDep, SourceDep
from tgen_api.etags import revalidated
from tgen_api.hangups import wait_for
from tgen_api.map.client_routes import router as client_router
from tgen_api.map.libraries import static_files
from tgen_api.map.page import render_page
from tgen_api.map.tile_routes import TileDep, TilerDep
from tgen_api.map.tile_routes import router as tile_router
from tgen_api.problems import Problem, problems

router = APIRouter(tags=["map"])
router.include_router(tile_router)
router.include_router(client_router)

# The system's own table may be wrong, and browsers refuse a module of the wrong type.
_MEDIA_TYPES = {
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}


class ColumnAnswer(BaseModel):
    column: Column | None = Field(description="Null where the chunk has not been generated.")
    ground: int | None = Field(
        None, description="If asked for: the column's z without plants and buildings."
    )
    preview: PreviewColumn | None = Field(
        None, description="Where `column` is null, or if asked for. Null without a preview."
    )


@router.get("/", include_in_schema=False)
async def get_map(request: Request) -> Response:
    return revalidated(request, _page(), "text/html")


@router.get("/static/{name:path}", include_in_schema=False)
def get_map_file(request: Request, name: str) -> Response:
    path = static_files().get(name)
    if path is None:
        raise Problem(404, "The map has no such file.")
    response = revalidated(request, path.read_bytes(), _MEDIA_TYPES.get(path.suffix, "text/plain"))
    if name.startswith("vendor/"):
        # A library's version is in its path.
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
    return response


@router.get("/v1/map/columns/{x}/{y}", responses=problems(404, 422, 500, 503, 504))
async def get_column(
    request: Request,
    x: Annotated[int, Path(description="In blocks.", examples=[8397696])],
    y: Annotated[int, Path(description="In blocks.", examples=[8397696])],
    source: SourceDep,
    tiler: TilerDep,
    preview: Annotated[bool, Query(description="Give the preview's column in any case.")] = False,
    ground: Annotated[bool, Query(description="Give the column's `ground` too.")] = False,
) -> ColumnAnswer:
    """The top of one column of blocks. This never generates a chunk."""
    answer = ColumnAnswer(column=await wait_for(request, tiler.column, source, x, y))
    if ground and answer.column:
        answer.ground = await wait_for(request, tiler.ground, source, x, y)
    if source.world.profile.preview and (preview or answer.column is None):
        answer.preview = await wait_for(request, tiler.preview_column, source, x, y)
    return answer


@router.get("/v1/map/preview", responses=problems(404, 422))
async def get_preview_legend(source: SourceDep) -> PreviewLegend:
    """What a profile's preview has, or that its far tiles are sampled from real chunks."""
    return PreviewLegend.of(source.world.profile)


@router.get("/v1/map/landmarks/{z}/{x}/{y}", responses=problems(404, 422, 500, 503, 504))
async def get_landmarks(
    request: Request, tile: TileDep, source: SourceDep, tiler: TilerDep
) -> Landmarks:
    """The preview's landmarks in a tile of `landmark_zoom` or nearer. This makes no chunk."""
    return await wait_for(request, tiler.landmarks, source, tile)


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
