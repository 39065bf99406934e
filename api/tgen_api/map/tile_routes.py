"""Tiles: shaded pictures and heights as numbers, with a TileJSON for each, and coarse chunks."""

from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Path, Query, Request, Response

from tgen.sources.stored import Stored
from tgen.tiles import Tiler
from tgen.tiles.pictures import TileState
from tgen.tiles.scheme import CHUNK_ZOOM, Tile
from tgen.tiles.styles import Show, Style
from tgen.tiles.tiler import check_tile, sole_origin
from tgen.tiles.web_mercator import TileJson, centred_tile
from tgen_api.dependencies import SourceDep
from tgen_api.etags import ENCODING, etag_of, not_modified, revalidated
from tgen_api.hangups import wait_for
from tgen_api.problems import problems

router = APIRouter()

_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "The tile.",
        "content": {"image/png": {}},
        "headers": {
            "Tile-State": {
                "description": "`complete` never changes; `partial` may, as chunks are stored; "
                "`building` will if asked for again; in `failed` a chunk or the preview failed.",
                "schema": {"type": "string", "enum": list(TileState)},
            },
            "Tile-Source": {
                "description": "What it is made of, with commas between: `chunks`, and `preview` "
                "or `samples`. An empty tile has `none`.",
                "schema": {"type": "string"},
            },
        },
    },
    304: {"description": "The client's copy is current."},
    **problems(404, 422, 503),
}

_BYTES = "application/octet-stream"

Shown = Annotated[
    Show, Query(description="Chunks over the preview, or one of the two without the other.")
]
Centred = Annotated[
    bool, Query(description="Count tiles as the TileJSON does, with home near the middle.")
]


async def _tiler(request: Request) -> Tiler:
    tiler: Tiler = request.app.state.tiler
    return tiler


async def _tile(
    z: Annotated[int, Path(description="The zoom.", ge=0, le=CHUNK_ZOOM, examples=[CHUNK_ZOOM])],
    x: Annotated[int, Path(description="The tile's column.", examples=[32803])],
    y: Annotated[int, Path(description="The tile's row, counted downwards.", examples=[32803])],
) -> Tile:
    return Tile(z, x, y)


async def _picture_style(
    layer: Annotated[
        str,
        Query(
            description="What the colours show: `colour`, `height`, `ground` or one of the "
            "layers of the profile or its preview.",
            examples=["colour"],
        ),
    ] = "colour",
    show: Shown = Show.ALL,
) -> Style:
    return Style(layer, show)


async def _terrain_style(
    layer: Annotated[
        Literal["ground", "height"], Query(description="`height` includes plants and buildings.")
    ] = "ground",
    show: Shown = Show.ALL,
    water: Annotated[bool, Query(description="Give the water's surface, not its bed.")] = False,
) -> Style:
    return Style(layer, show, terrarium=True, water=water)


TilerDep = Annotated[Tiler, Depends(_tiler)]
TileDep = Annotated[Tile, Depends(_tile)]
PictureStyle = Annotated[Style, Depends(_picture_style)]
TerrainStyle = Annotated[Style, Depends(_terrain_style)]


@router.get("/v1/tiles/{z}/{x}/{y}.png", response_class=Response, responses=_RESPONSES)
async def get_tile(
    request: Request,
    tile: TileDep,
    source: SourceDep,
    style: PictureStyle,
    centred: Centred = False,
) -> Response:
    """A hill-shaded tile of 2¹⁶⁻ᶻ chunks a side. What failed is red.

    Zooms 15 and 16 generate the chunks they need. Farther ones show the stored chunks over the
    profile's preview, or over samples of real chunks if it has none.
    """
    return await _answer(request, source, tile, style, centred)


@router.get("/v1/terrain/{z}/{x}/{y}.png", response_class=Response, responses=_RESPONSES)
async def get_terrain_tile(
    request: Request,
    tile: TileDep,
    source: SourceDep,
    style: TerrainStyle,
    centred: Centred = False,
) -> Response:
    """The same tile as 256 × 256 heights in blocks, in the Terrarium encoding.

    z = R × 256 + G − 32768. What is not known lies level with the sea.
    """
    return await _answer(request, source, tile, style, centred)


@router.get(
    "/v1/coarse/{z}/{x}/{y}.tgc",
    response_class=Response,
    responses={**_RESPONSES, 200: {**_RESPONSES[200], "content": {_BYTES: {}}}},
)
async def get_coarse_chunk(
    request: Request,
    tile: TileDep,
    source: SourceDep,
    cells: Annotated[int, Query(description="The most columns a side.", ge=1, le=256)] = 64,
    show: Shown = Show.ALL,
) -> Response:
    """The same tile as a small `.tgc`, for distant land. At zoom 16 it is one chunk.

    A column has one block, at the mean height and in the mean colour of its part of the tile, or
    none where that is not known. The layers `water_depth` and `water_colour` (0xRRGGBB, or 0 for
    none of its own) give the water over it.
    """
    return await _answer(request, source, tile, Style(show=show, cells=cells), centred=False)


@router.get("/v1/tiles.json", response_model_exclude_none=True, responses=problems(404, 422))
async def get_tile_json(request: Request, source: SourceDep, style: PictureStyle) -> TileJson:
    """The shaded tiles, for a web map or a GIS. Their URL keeps this one's parameters."""
    style.for_world(source.world)
    return TileJson.of(source.world.profile, _template(request, "tiles"), None)


@router.get("/v1/terrain.json", responses=problems(404, 422))
async def get_terrain_json(request: Request, source: SourceDep, _: TerrainStyle) -> TileJson:
    """The Terrarium tiles, likewise."""
    return TileJson.of(source.world.profile, _template(request, "terrain"), "terrarium")


def _template(request: Request, folder: str) -> str:
    query = urlencode({**request.query_params, "centred": "true"})
    routes = str(request.url_for("get_tile_json")).removesuffix("/tiles.json")
    return f"{routes}/{folder}/{{z}}/{{x}}/{{y}}.png?{query}"


async def _answer(
    request: Request, source: Stored, tile: Tile, style: Style, centred: bool
) -> Response:
    world, media_type = source.world, _BYTES if style.cells else "image/png"
    tile = centred_tile(world.profile, tile) if centred else tile
    check_tile(source, tile)
    style = style.for_world(world)
    # Some tiles follow from their names, so a client's copy is confirmed without drawing.
    sole = sole_origin(world, tile, style)
    final_etag = sole and etag_of(ENCODING, sole, tile, style)
    if sole and final_etag and not_modified(request, final_etag, exists=False):
        response = revalidated(request, b"", media_type, final_etag)
        response.headers.update({"Tile-State": TileState.COMPLETE, "Tile-Source": sole[0]})
        return response

    picture = await wait_for(request, (await _tiler(request)).picture, source, tile, style)
    is_final = picture.state is TileState.COMPLETE
    response = revalidated(request, picture.png, media_type, final_etag if is_final else None)
    origins = ", ".join(picture.origins) or "none"
    response.headers.update({"Tile-State": picture.state, "Tile-Source": origins})
    return response
