"""The files that a stopped game has open, as further pages of its dump."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from tgen.capture.tracer import CaptureError
from tgen.emulator.images.dump import Extent, OpenFile
from tgen.emulator.memory.regions import PAGE, Protection, round_up
from tgen.profile.expressions.tree import suggest

_MARGIN = 16 * PAGE
"""Unmapped, so that running off the end of the game's own memory is still a fault."""


def with_open_files(
    process: int, names: Sequence[str], extents: Sequence[Extent]
) -> tuple[list[Extent], tuple[OpenFile, ...]]:
    """The game's extents with one more for each descriptor whose file has one of `names`."""
    found, joined, files = [*_read_only_files(process)] if names else [], [*extents], []
    for name in sorted(set(names) - (open_now := {name for name, *_ in found})):
        raise CaptureError(
            f"capture.open_files: at the breakpoint, the game is not reading '{name[:60]}'. "
            f"{suggest(name, open_now)}"
        )
    for name, link, position in (each for each in found if each[0] in names):
        size = link.stat().st_size
        address = _free_place(joined, pages := round_up(size))
        joined = sorted([*joined, Extent(address, pages, Protection.READ, name, link)])
        files.append(OpenFile(int(link.name), address, size, position))
    return joined, tuple(files)


def _read_only_files(process: int) -> Iterator[tuple[str, Path, int]]:
    """Each one's name, the link that opens it, and where the game's next read starts."""
    for link in sorted(Path(f"/proc/{process}/fd").iterdir(), key=lambda each: int(each.name)):
        facts = Path(f"/proc/{process}/fdinfo/{link.name}").read_text()
        position, flags = re.findall(r"^(?:pos|flags):\s*(\d+)", facts, re.MULTILINE)[:2]
        if link.is_file() and int(flags, 8) & os.O_ACCMODE == os.O_RDONLY:
            yield link.readlink().name, link, int(position)


def _free_place(extents: Sequence[Extent], size: int) -> int:
    """In the highest gap, which lies among the libraries and leaves the heap its room."""
    for below, above in reversed([*pairwise(extents)]):
        if above.start - below.end >= size + 2 * _MARGIN:
            return below.end + _MARGIN
    raise CaptureError("The game's address space has no room for its open files. Name fewer.")
