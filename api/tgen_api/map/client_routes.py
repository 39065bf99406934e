"""What the server gives the writers of clients: a module that reads `.tgc`, and an example page."""

from functools import cache

from fastapi import APIRouter, Request, Response

from tgen_api.etags import revalidated
from tgen_api.map.libraries import FOLDER, library

router = APIRouter()

_IMPORT = 'import { decompress } from "fzstd";'


@router.get(
    "/v1/tgc.js", response_class=Response, responses={200: {"content": {"text/javascript": {}}}}
)
def get_tgc_module(request: Request) -> Response:
    """A JavaScript module for browsers and Node, which decodes `.tgc` and gives any block."""
    return revalidated(request, _tgc_module(), "text/javascript")


@router.get("/3d", include_in_schema=False)
def get_terrain_example(request: Request) -> Response:
    page = _read("terrain.html").replace("{maplibre}", library("maplibre-gl").url)
    return revalidated(request, page.encode(), "text/html")


@cache
def _tgc_module() -> bytes:
    """One file that imports nothing, so that a client can keep a copy of it."""
    source, zstd = _read("tgc.js"), library("fzstd")
    if not zstd.is_bundled:
        return source.replace('"fzstd"', f'"{zstd.url}esm/index.mjs"').encode()
    inlined = (
        f"\n/* {zstd.folder.rstrip('/')}\n\n{zstd.read('LICENSE')} */\n"
        f"function loadZstandard(exports) {{\n{zstd.read('lib/index.js')}\nreturn exports;\n}}\n"
    )
    return (source.replace(_IMPORT, "const { decompress } = loadZstandard({});") + inlined).encode()


def _read(name: str) -> str:
    return (FOLDER / "client" / name).read_text(encoding="utf-8")
