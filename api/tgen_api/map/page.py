"""The map's page, for the server and for static copies, and the page /3d."""

import base64
import hashlib
import json
from string import Template
from typing import Any

from tgen_api.map.libraries import FOLDER, library

MODULES = {"leaflet": "dist/leaflet-src.esm.js", "three": "build/three.module.js"}
"""The libraries that the page uses, and the main module of each."""
_LEAFLET_CSS = "dist/leaflet.css"


def render_page(copy: dict[str, Any] | None = None) -> str:
    """index.html. `copy` describes a static copy; without it the page asks its server."""
    leaflet = library("leaflet")
    return _render(
        "index.html",
        MODULES,
        leaflet_css=leaflet.url + _LEAFLET_CSS,
        leaflet_css_hash=leaflet.hashes[_LEAFLET_CSS],
        config=_script_json({"copy": copy}),
    )


def render_flight_page() -> str:
    return _render("flight.html", {"three": MODULES["three"]})


def _render(file: str, modules: dict[str, str], **fields: str) -> str:
    used = {name: library(name) for name in modules}
    imports = {f"{name}/": each.url for name, each in used.items()}
    imports |= {name: used[name].url + path for name, path in modules.items()}
    integrity = {
        each.url + path: pinned
        for each in used.values()
        for path, pinned in each.hashes.items()
        if path.endswith(".js")
    }
    import_map = _script_json({"imports": imports, "integrity": integrity})
    remote = [each.url for each in (*used.values(), library("zstddec")) if not each.is_bundled]
    return Template((FOLDER / file).read_text(encoding="utf-8")).substitute(
        fields, policy=_policy(import_map, remote), import_map=import_map
    )


def _policy(import_map: str, remote: list[str]) -> str:
    """Even if a guest's text became markup, it could run nothing and call nobody.

    tgc.js starts its workers from blobs, which markup cannot make, and its decoder is WebAssembly
    in a data URL.
    """
    digest = base64.b64encode(hashlib.sha256(import_map.encode()).digest()).decode()
    origins = " ".join(["'self'", *remote])
    return (
        f"default-src 'self'; script-src {origins} 'sha256-{digest}' blob: 'wasm-unsafe-eval'; "
        f"connect-src {origins} data:; style-src {origins}; "
        "base-uri 'none'; form-action 'none'; object-src 'none'"
    )


def _script_json(value: object) -> str:
    """JSON that cannot close its script element."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
