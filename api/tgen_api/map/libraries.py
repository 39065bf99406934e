"""The static files, and the JavaScript libraries among them that package.json pins."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
CDN = "https://cdn.jsdelivr.net/npm/"


@cache
def static_files() -> dict[str, Path]:
    """By their names under `static/`. No request can reach a file that is not listed here."""
    static = FOLDER / "static"
    return {
        path.relative_to(static).as_posix(): path for path in static.rglob("*") if path.is_file()
    }


@dataclass(frozen=True)
class Library:
    folder: str
    """NAME@VERSION/"""
    hashes: dict[str, str]
    """Of each file that is used, by its path in the folder."""

    @property
    def is_bundled(self) -> bool:
        return all(f"vendor/{self.folder}{path}" in static_files() for path in self.hashes)

    @property
    def url(self) -> str:
        """Its folder, from a page beside `static/`."""
        return ("./static/vendor/" if self.is_bundled else CDN) + self.folder

    def read(self, path: str) -> str:
        return static_files()[f"vendor/{self.folder}{path}"].read_text(encoding="utf-8")


def library(name: str) -> Library:
    manifest = json.loads((FOLDER / "package.json").read_text(encoding="utf-8"))
    return Library(f"{name}@{manifest['dependencies'][name]}/", manifest["bundle"][name])
