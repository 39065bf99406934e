"""Rebuild the guest files: `python -m binaries.build [--check] [FOLDER ...]`.

Each folder with a `recipe.py` is one guest. Its `build(toolchain)` returns the files to keep.
"""

import argparse
import runpy
import sys
import tempfile
from pathlib import Path

from binaries.toolchain import Toolchain

ROOT = Path(__file__).resolve().parent.parent


def rebuild(folder: Path, *, check: bool) -> list[Path]:
    """Build one folder and return its files that differed; `check` leaves them as they are."""
    stale = []
    with tempfile.TemporaryDirectory() as out:
        recipe = runpy.run_path(str(folder / "recipe.py"))
        for built in recipe["build"](Toolchain(folder, Path(out))):
            kept = folder / built.name
            if kept.exists() and kept.read_bytes() == built.read_bytes():
                continue
            stale.append(kept)
            if not check:
                kept.write_bytes(built.read_bytes())
    return stale


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="default: every guest")
    parser.add_argument("--check", action="store_true", help="fail if a built file would change")
    options = parser.parse_args()
    recipes = [*ROOT.glob("binaries/*/recipe.py"), *ROOT.glob("tests/guests/*/recipe.py")]
    folders = [folder.resolve() for folder in options.folders] or sorted(r.parent for r in recipes)
    stale = [path for folder in folders for path in rebuild(folder, check=options.check)]
    for path in stale:
        print(f"{path} differs from its source" if options.check else f"rebuilt {path}")
    print(f"{len(folders)} guests built, {len(stale)} files differed")
    return 1 if stale and options.check else 0


if __name__ == "__main__":
    sys.exit(main())
