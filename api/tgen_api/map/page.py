"""The map's page and its files, for the server and for static copies."""

import base64
import hashlib
import json
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

FOLDER = Path(__file__).resolve().parent
CDN = "https://cdn.jsdelivr.net/npm/"

_LEAFLET_CSS = "dist/leaflet.css"
_MAIN_MODULES = {"leaflet": "dist/leaflet-src.esm.js", "three": "build/three.module.js"}


@cache
def static_files() -> dict[str, Path]:
    """By their names under `static/`. No request can reach a file that is not listed here."""
    static = FOLDER / "static"
    return {
        path.relative_to(static).as_posix(): path for path in static.rglob("*") if path.is_file()
    }


def render_page(copy: dict[str, Any] | None = None) -> str:
    """index.html. `copy` describes a static copy; without it the page asks its server."""
    manifest = json.loads((FOLDER / "package.json").read_text(encoding="utf-8"))
    folders = {name: f"{name}@{version}/" for name, version in manifest["dependencies"].items()}
    hashes = {
        folders[name] + path: pinned
        for name, files in manifest["bundle"].items()
        for path, pinned in files.items()
    }
    bundled = all(f"vendor/{path}" in static_files() for path in hashes)
    base = "./static/vendor/" if bundled else CDN

    imports = {f"{name}/": base + folder for name, folder in folders.items()}
    imports |= {name: base + folders[name] + path for name, path in _MAIN_MODULES.items()}
    integrity = {base + path: pinned for path, pinned in hashes.items() if path.endswith(".js")}
    import_map = _script_json({"imports": imports, "integrity": integrity})

    return Template((FOLDER / "index.html").read_text(encoding="utf-8")).substitute(
        policy=_policy(import_map, [] if bundled else [CDN + each for each in folders.values()]),
        import_map=import_map,
        leaflet_css=base + folders["leaflet"] + _LEAFLET_CSS,
        leaflet_css_hash=hashes[folders["leaflet"] + _LEAFLET_CSS],
        config=_script_json({"copy": copy}),
    )


def _policy(import_map: str, remote: list[str]) -> str:
    """Even if a guest's text became markup, it could run nothing and call nobody."""
    digest = base64.b64encode(hashlib.sha256(import_map.encode()).digest()).decode()
    origins = " ".join(["'self'", *remote])
    return (
        f"default-src 'self'; script-src {origins} 'sha256-{digest}'; style-src {origins}; "
        "base-uri 'none'; form-action 'none'; object-src 'none'"
    )


def _script_json(value: object) -> str:
    """JSON that cannot close its script element."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
