"""A first profile for a binary: its files and its start-up, with the rest left to fill in."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tgen import limits
from tgen.emulator.images.pe import BadBinaryError, Image, read_image
from tgen.emulator.windows.dll_names import is_of_windows, stem
from tgen.profile.hashed_files import find_file


class NeededDll(NamedTuple):
    name: str
    needed_by: str
    state: str
    """Where it would come from, in words."""
    path: Path | None = None
    image: Image | None = None


def needed_dlls(binary: Path, image: Image) -> list[NeededDll]:
    """Those that it imports from, and in turn those of each that lies beside it."""
    needed: dict[str, NeededDll] = {}
    images = [image]
    for owner in images:
        wanted = (*owner.imports, *owner.delay_imports, *owner.forwards.values())
        for name in dict.fromkeys(each.dll for each in wanted):
            if stem(name) not in needed and stem(name) != stem(image.name):
                has_room = len(images) <= limits.LIBRARIES
                needed[stem(name)] = dll = _look_for(name, owner.name, binary.parent, has_room)
                images += filter(None, [dll.image])
    return list(needed.values())


def _look_for(name: str, owner: str, folder: Path, has_room: bool) -> NeededDll:
    if is_of_windows(name):
        return NeededDll(name, owner, "Windows' own; tgen stands in for it")
    # The name comes from the binary, so it must not lead out of the folder.
    path = find_file(folder, name) if re.fullmatch(r"\w[\w .+-]*", name) else None
    if path is None:
        return NeededDll(name, owner, "not beside it")
    if not has_room:
        return NeededDll(name, owner, f"past the limit of {limits.LIBRARIES} libraries")
    try:
        return NeededDll(name, owner, "beside it", path, read_image(path))
    except BadBinaryError as error:
        return NeededDll(name, owner, f"of no use: {error}")


def starting_profile(
    binary: Path, image: Image, sha256: str, needed: Sequence[NeededDll]
) -> Iterator[str]:
    """Its lines. Paths are as `binary` was given, so it belongs in the current folder."""
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", binary.name.partition(".")[0]).strip("-_")[:60]
    yield f'name = "my-{name.lower() or "world"}"'
    yield from ("", "[binary]", f"path = {_quoted(binary.as_posix())}", f'sha256 = "{sha256}"')
    for dll in needed:
        if dll.path:
            yield from ("", "[[library]]", f"path = {_quoted(dll.path.as_posix())}")
        elif not is_of_windows(dll.name):
            yield from ("", "# If a fault names this DLL, find it and list it:")
            yield from ("# [[library]]", f"# path = {_quoted(dll.name)}")
    yield from ("", "[[boot]]")
    if image.is_dll:
        yield "start = true"
    elif main := next((n for n in ("main", "WinMain@16") if image.symbol(n) is not None), None):
        yield f'start = "{main}"'
    else:
        yield "start = true # better: the address of main, so that its constructors run"
    yield from _TO_FILL_IN.splitlines()


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


_TO_FILL_IN = """
# The rest is a guess at the shape: float *generate(int seed, int x, int y).
[[generate]]
call = "generate" # an export's name, or an address such as 0x401000
args = ["seed", "x", "y"]
save = "heights"

[layout]
kind = "grid"
at = "heights"
size = 256
type = "f32"
"""
