"""A Linux process's modules, and the pages that a core leaves to their files."""

import functools
import io
import os
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from elftools.common.exceptions import ELFError

from tgen.emulator.images.dump import BadDumpError, Extent, LoadedFile, Symbols, read_extents
from tgen.emulator.images.elf import MAGIC, ElfImage, read_elf
from tgen.emulator.memory.regions import PAGE, Protection

VDSO = "[vdso]"
_DELETED = " (deleted)"


class FileMapping(NamedTuple):
    start: int
    end: int
    offset: int
    path: str


class Mapped(NamedTuple):
    extents: list[Extent]
    modules: list[LoadedFile]
    """The program first."""
    symbols: list[Symbols]


def join_files(
    extents: Sequence[Extent], files: Sequence[FileMapping], entry: int, vdso: int, taken: float
) -> Mapped:
    """`extents` are the pages at hand; any other that is mapped comes from its file.

    `entry` is the program's entry point, and `taken` the time of the dump.
    """
    result = {each.start: each for each in extents}
    modules: list[tuple[LoadedFile, Symbols]] = []
    for path, group in groupby(sorted(files), lambda each: each.path):
        mappings = list(group)
        name, base = PurePosixPath(path.removesuffix(_DELETED)).name, mappings[0].start
        head = read_extents(extents, base, PAGE) if not mappings[0].offset else b""
        problem = _why_unusable(path, head, taken)
        image = None if problem or mappings[0].offset else _image_of(Path(path))
        for mapping in mappings:
            for each in _cover(mapping, extents):
                if each.source is None and problem and head.startswith(MAGIC):
                    raise _changed(name, problem)
                if each.source is None and not problem:
                    protection = each.protection or (
                        image.protection_at(each.start - base) if image else Protection.READ
                    )
                    offset = mapping.offset + each.start - mapping.start
                    source = Path(path) if protection else None
                    each = Extent(each.start, each.size, protection, name, source, offset)
                result.pop(each.start, None)
                if each.source:
                    result[each.start] = each._replace(name=name)
        if image:
            modules.append(
                (LoadedFile(name, base, image.size, image.preferred_base), image.symbols)
            )
        elif head.startswith(MAGIC):
            modules.append((LoadedFile(name, base, mappings[-1].end - base, 0), {}))
        elif problem and any(each.start <= entry < each.end for each in mappings):
            raise _changed(name, problem)
    modules.sort(key=lambda each: not 0 <= entry - each[0].base < each[0].size)
    if not modules:
        raise BadDumpError("The dump names no program. Take it with gcore or tgen capture.")
    if (extent := result.get(vdso)) and extent.source:
        image = read_elf(io.BytesIO(read_extents(extents, vdso, extent.size)))
        result[vdso] = extent._replace(name=VDSO)
        modules.append((LoadedFile(VDSO, vdso, extent.size, image.preferred_base), image.symbols))
    return Mapped(sorted(result.values()), [m for m, _ in modules], [s for _, s in modules])


def _cover(mapping: FileMapping, extents: Sequence[Extent]) -> Iterator[Extent]:
    """The mapping in parts. Those that the dump lacks have no source."""
    at = mapping.start
    for extent in extents:
        if mapping.start <= extent.start < mapping.end:
            if at < extent.start:
                yield Extent(at, extent.start - at, Protection(0), "")
            yield extent
            at = extent.end
    if at < mapping.end:
        yield Extent(at, mapping.end - at, Protection(0), "")


def _why_unusable(path: str, head: bytes, taken: float) -> str | None:
    """`head` is the file's first page as the dump has it, which holds its build id."""
    if path.endswith(_DELETED):
        return "was replaced while the game ran"
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return f"is not at {path}"
    with open(path, "rb") as file:
        is_other = head.startswith(MAGIC) and file.read(PAGE).ljust(PAGE, b"\0") != head
    return "has changed since" if is_other or os.path.getmtime(path) > taken else None


def _image_of(path: Path) -> ElfImage | None:
    status = path.stat()
    return _read_image(path, (status.st_ino, status.st_size, status.st_ctime_ns))


@functools.lru_cache(256)
def _read_image(path: Path, _version: tuple[int, ...]) -> ElfImage | None:
    """A capture dumps the same libraries many times."""
    with path.open("rb") as file:
        try:
            return read_elf(file) if file.read(len(MAGIC)) == MAGIC else None
        except (ELFError, ValueError):
            return None


def _changed(name: str, problem: str) -> BadDumpError:
    return BadDumpError(
        f"The dump leaves out the code of {name}, and that file {problem}. Dump the game again, "
        "or use tgen capture, whose dumps need no other file."
    )
