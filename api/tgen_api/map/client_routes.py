"""What the server gives the writers of clients: a module that reads `.tgc`, and an example page."""

from functools import cache

from fastapi import APIRouter, Depends, Request, Response

from tgen_api.dependencies import terrain_of
from tgen_api.etags import revalidated
from tgen_api.map.libraries import FOLDER, library
from tgen_api.map.tile_routes import PictureStyle

router = APIRouter()

_IMPORT = 'import { decompress } from "fzstd";'
_ZSTD = "lib/index.js"
# An import cannot state a hash, and fetch can.
_FROM_THE_CDN = """const fzstd = await (await fetch("{url}", {{ integrity: "{hash}" }})).text();
const asModule = `const exports = {{}};\\n${{fzstd}}\\nexport default exports;`;
const loaded = await import(`data:text/javascript,${{encodeURIComponent(asModule)}}`);
const {{ decompress }} = loaded.default;"""


@router.get(
    "/v1/tgc.js", response_class=Response, responses={200: {"content": {"text/javascript": {}}}}
)
def get_tgc_module(request: Request) -> Response:
    """A JavaScript module for browsers and Node, which decodes `.tgc` and gives any block."""
    return revalidated(request, _tgc_module(), "text/javascript")


@router.get("/3d", include_in_schema=False, dependencies=[Depends(terrain_of)])
def get_terrain_example(request: Request, _: PictureStyle) -> Response:
    """The page passes its query on to the TileJSON routes."""
    maplibre = library("maplibre-gl")
    page = _read("terrain.html").replace("{maplibre}", maplibre.url)
    for path, pinned in maplibre.hashes.items():
        page = page.replace(f"{{{path}}}", pinned)
    return revalidated(request, page.encode(), "text/html")


@cache
def _tgc_module() -> bytes:
    """One file that imports nothing, so that a client can keep a copy of it."""
    source, zstd = _read("tgc.js"), library("fzstd")
    if not zstd.is_bundled:
        fetching = _FROM_THE_CDN.format(url=zstd.url + _ZSTD, hash=zstd.hashes[_ZSTD])
        return source.replace(_IMPORT, fetching).encode()
    inlined = (
        f"\n/* {zstd.folder.rstrip('/')}\n\n{zstd.read('LICENSE')} */\n"
        f"function loadZstandard(exports) {{\n{zstd.read(_ZSTD)}\nreturn exports;\n}}\n"
    )
    return (source.replace(_IMPORT, "const { decompress } = loadZstandard({});") + inlined).encode()


def _read(name: str) -> str:
    return (FOLDER / "client" / name).read_text(encoding="utf-8")
