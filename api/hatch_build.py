"""The build hook that checks for the guest files, and bundles JavaScript libraries from npm.

`tgen_api/map/package.json` pins each library's version and, under "bundle", the hash of every file
taken from it. The hashes serve as the lock file here, and as the page's integrity hashes where the
libraries come from a CDN. After changing a version, `python api/hatch_build.py` rewrites them.
"""

import base64
import hashlib
import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

MAP = Path(__file__).resolve().parent / "tgen_api" / "map"
MANIFEST = MAP / "package.json"
VENDOR = MAP / "static" / "vendor"
NPM_SECONDS = 180


class BundleLibraries(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # Hatch would pass over them in silence, and every command would then fail.
        wanted = self.build_config.target_config.get("include", ())
        if missing := [each for each in wanted if not any(Path(self.root).glob(each.lstrip("/")))]:
            raise FileNotFoundError(
                f"The source lacks {', '.join(missing)}. Build from a whole clone of tgen."
            )
        try:
            bundle(json.loads(MANIFEST.read_text(encoding="utf-8")))
        except (OSError, subprocess.SubprocessError) as error:
            self.app.display_warning(
                f"The map's libraries were not bundled, so its page will load them from a CDN. "
                f"For a map that needs no internet, install tgen again where npm works. ({error})"
            )
        # Git ignores the folder, and Hatch would leave it out for that.
        build_data["artifacts"].append(
            f"/{VENDOR.relative_to(Path(self.root).resolve()).as_posix()}"
        )


def bundle(manifest: dict[str, Any]) -> None:
    """Fill the vendor folder, unless it is right already, as it is in a source distribution."""
    files = [
        (package, path, VENDOR / f"{package}@{manifest['dependencies'][package]}" / path, pinned)
        for package, hashes in manifest["bundle"].items()
        for path, pinned in hashes.items()
    ]
    if all(target.is_file() and integrity(target) == pinned for _, _, target, pinned in files):
        return
    shutil.rmtree(VENDOR, ignore_errors=True)
    with npm_install() as modules:
        for package, path, _, pinned in files:
            if integrity(modules / package / path) != pinned:
                raise ValueError(
                    f"npm gave a {package}/{path} that differs from the one pinned in {MANIFEST}. "
                    "If you changed its version, run: python api/hatch_build.py"
                )
        for package, path, target, _ in files:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(modules / package / path, target)


@contextmanager
def npm_install() -> Iterator[Path]:
    """A temporary node_modules folder that holds the pinned versions."""
    npm = shutil.which("npm")
    if npm is None:
        raise FileNotFoundError("npm is not on the PATH")
    options = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund", "--silent"]
    with tempfile.TemporaryDirectory() as folder:
        shutil.copyfile(MANIFEST, Path(folder, MANIFEST.name))
        subprocess.run([npm, "install", *options], cwd=folder, check=True, timeout=NPM_SECONDS)
        yield Path(folder, "node_modules")


def integrity(path: Path) -> str:
    return "sha384-" + base64.b64encode(hashlib.sha384(path.read_bytes()).digest()).decode()


def pin_hashes() -> None:
    manifest = json.loads(MANIFEST.read_text(encoding="utf-8"))
    with npm_install() as modules:
        for package, hashes in manifest["bundle"].items():
            hashes.update({path: integrity(modules / package / path) for path in hashes})
    MANIFEST.write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
    bundle(manifest)


if __name__ == "__main__":
    pin_hashes()
