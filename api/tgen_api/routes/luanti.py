"""Land as Luanti's nodes, for the mod of a live world."""

import json
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from tgen.export.games.luanti_nodes import MAX_SIDE, MAX_TABLE_CHARACTERS, NodeBox
from tgen.profile.schema.export import ExportTables
from tgen.sources.node_boxes import nodes_in
from tgen_api.dependencies import ServiceDep, SourceDep
from tgen_api.etags import revalidated
from tgen_api.hangups import wait_for
from tgen_api.middleware.compression import accepts_gzip
from tgen_api.problems import Problem, problems

router = APIRouter(tags=["chunks"])

_MEDIA_TYPE = "application/octet-stream"
_FARTHEST = 1 << 53


@router.get(
    "/v1/luanti/{x}/{y}",
    response_class=Response,
    responses={200: {"content": {_MEDIA_TYPE: {}}}, **problems(400, 404, 422, 500, 503, 504)},
)
async def get_luanti_nodes(
    request: Request,
    x: Annotated[int, Path(description="In blocks.", ge=-_FARTHEST, le=_FARTHEST, examples=[0])],
    y: Annotated[int, Path(description="In blocks.", ge=-_FARTHEST, le=_FARTHEST, examples=[0])],
    source: SourceDep,
    service: ServiceDep,
    side: Annotated[int, Query(description="In blocks.", ge=1, le=MAX_SIDE)] = 80,
    blocks: Annotated[
        str,
        Query(
            description="A JSON object, with Luanti's node for some of the world's blocks.",
            max_length=MAX_TABLE_CHARACTERS,
        ),
    ] = "{}",
) -> Response:
    """`side` × `side` columns from block (x, y) on, as Luanti's nodes. Outside the world is air.

    A line of JSON comes first. Its `nodes` has the names, and its `stamp` changes with the world.
    Then come a u32 for each column, x fastest, which is the index of its first run, and one for
    the end of the last. Each run is an i32, the z just above it, and a u16, its place in `nodes`.
    A column's first run has no bottom, and above its last is air. All are little-endian.
    """
    try:
        table = ExportTables(luanti=json.loads(blocks)).luanti
    except (ValueError, RecursionError):
        raise Problem(422, 'blocks: give a JSON object such as {"roof": "wool:red"}.') from None
    box = NodeBox(x, y, side, source.world.key, source.world.profile.spec.export.luanti, table)
    gzip = accepts_gzip(request.headers)
    body = await wait_for(request, nodes_in, box, source, service.backend.encoder, gzip)
    response = revalidated(request, body, _MEDIA_TYPE)
    response.headers.update({"Vary": "Accept-Encoding"})
    if gzip:
        response.headers["Content-Encoding"] = "gzip"
    return response
