"""Searching a guest's memory for bytes and for numbers."""

import functools
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from tgen.emulator.cpu.architecture import Architecture
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.pages import Bytes, MemoryImage, Pages, runs
from tgen.emulator.memory.regions import Protection, protection_at
from tgen.emulator.modules import Module
from tgen.errors import InputError
from tgen.limits import MIB

_STEP = 2 * MIB
_MOST_SHOWN = 12


class Scanner:
    """One module's memory, as it is in an image."""

    def __init__(self, image: MemoryImage, architecture: Architecture, module: Module) -> None:
        self.architecture, self.module, self.word = architecture, module, architecture.pointer_size
        self.pages = [each for each in image if each.region.start in module]
        self._space = AddressSpace()
        self._space.restore(image)
        readable = (each for each in self.pages if each.region.protection)
        self._parts = [(0, memoryview(b"")), *((p.region.start, p.read().data) for p in readable)]
        self._starts = [start for start, _ in self._parts]

    def read(self, address: int, size: int) -> bytes:
        """Zeros, unless all of it is there."""
        if len(data := self.read_up_to(address, size)) == size:
            return data
        ends = (protection_at(self._space.regions, at) for at in (address, address + size - 1))
        return self._space.read(address, size).tobytes() if all(ends) else bytes(size)

    def read_up_to(self, address: int, size: int) -> bytes:
        """As far as the module has it in one region."""
        start, data = self._parts[bisect_right(self._starts, address) - 1]
        return bytes(data[address - start : address - start + size]) if address >= start else b""

    def number(self, address: int, size: int = 0) -> int:
        """A pointer by default."""
        return int.from_bytes(self.read(address, size or self.word), "little")

    def is_code(self, address: int) -> bool:
        return Protection.EXECUTE in protection_at(self._space.regions, address)

    def code(self) -> Iterator[tuple[int, Bytes]]:
        return ((p.region.start, p.read()) for p in self.pages if self.is_code(p.region.start))

    def matches(self, pattern: bytes) -> Iterator[int]:
        """Of a regular expression. They may overlap."""
        search = re.compile(pattern, re.DOTALL).search
        for pages in self.pages:
            data, at = pages.read().data, 0
            while match := search(data, at):
                yield pages.region.start + match.start()
                at = match.start() + 1

    def places_of(self, data: bytes) -> Iterator[int]:
        return self.matches(re.escape(data))

    def holders(self, value: int, size: int = 0) -> list[int]:
        """The aligned places that hold a pointer, or a number of this size."""
        return find_number(self.pages, value, size or self.word)


def find_number(image: Iterable[Pages], value: int, size: int, step: int = 0) -> list[int]:
    """Its addresses, at multiples of `step` or else of its size. It must not be 0."""
    found: list[int] = []
    for pages in image:
        offsets = set[int]()
        if file := pages.file:
            offsets |= {*_in_file(file.path, file.offset, pages.region.size, value, size, step)}
        for start, end in runs(pages.used):
            start, end = max(start - 8, 0), min(end + 8, pages.region.size)
            offsets = {each for each in offsets if not start <= each <= end - size}
            offsets |= {start + at for at in _in(pages.read(start, end - start), value, size, step)}
        found += (pages.region.start + offset for offset in sorted(offsets))
    return found


@functools.lru_cache(1 << 16)
def _in_file(path: Path, offset: int, length: int, value: int, size: int, step: int) -> list[int]:
    """Every seed asks the same. Read and not mapped, so that it costs the process no memory."""
    buffer, found = np.empty(min(length, _STEP + 8), np.uint8), set[int]()
    with path.open("rb", buffering=0) as file:
        for start in range(0, length, _STEP):
            file.seek(offset + start)
            count = file.readinto(buffer[: length - start].data)
            found |= {start + each for each in _in(buffer[:count], value, size, step)}
    return sorted(found)


def _in(data: Bytes, value: int, size: int, step: int) -> list[int]:
    step = step or size
    words = np.ndarray((len(data) - size) // step + 1, f"<u{size}", data, strides=step)
    offsets: list[int] = (np.flatnonzero(words == value) * step).tolist()
    return offsets


def only(found: Sequence[int], what: str, modules: Sequence[Module], remedy: str) -> int:
    """The one match, or else an error that lists them. `what` is as the profile spells it."""
    if len(found) == 1:
        return found[0]
    if not found:
        raise InputError(f"{what} matches nothing. {remedy}")
    shown = ", ".join(_spelled(each, modules) for each in found[:_MOST_SHOWN])
    more = ", ..." * (len(found) > _MOST_SHOWN)
    raise InputError(f"{what} must match once, and matches {len(found):,} times: {shown}{more}.")


def _spelled(address: int, modules: Sequence[Module]) -> str:
    """As a profile would give it."""
    for number, module in enumerate(modules):
        if address in module:
            library = f"{module.name}!" * (number > 0)
            return f"{library}{address - module.base + module.preferred_base:#x}"
    return f"{address:#x}"
