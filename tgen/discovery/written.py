"""The arrays that a profile's steps wrote, each with an expression that leads to it."""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tgen import limits
from tgen.emulator import BadAddressError, Snapshot
from tgen.emulator.finding.functions import Functions
from tgen.emulator.finding.scanning import Scanner
from tgen.emulator.guest import AnyGuest
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.pages import Bytes
from tgen.emulator.memory.regions import Protection, find_region, round_up
from tgen.profile.expressions.tree import Number

_DEPTH = 4
_OBJECT_BYTES = 1024
_STEP = 1 << 16
_MOST_OBJECTS = 30_000
_SMALLEST, _LARGEST = 16, 64 * limits.MIB


class Written(NamedTuple):
    at: str
    hops: int
    """The pointers on the way. A global counts as two."""
    address: int
    data: Bytes


def written(machine: AnyGuest, before: Snapshot, saved: Mapping[str, Number]) -> Iterator[Written]:
    """The nearest to a saved name first."""
    memory = _Memory(machine, before)
    queue = deque((name, 0, value) for name, value in saved.items() if isinstance(value, int))
    queue += memory.globals()
    seen: set[int] = set()
    while queue and len(seen) < _MOST_OBJECTS:
        at, hops, address = queue.popleft()
        if address in seen or not (size := memory.size_at(address, saved)):
            continue
        seen.add(address)
        data = memory.now.read(address, size)
        if size >= _SMALLEST and memory.has_changed(address, data):
            yield Written(at, hops, address, data)
        word = machine.architecture.pointer_size
        head = data[: min(size, _OBJECT_BYTES) // word * word].view(f"<u{word}").tolist()
        for number, value in enumerate(head if hops < _DEPTH else ()):
            if memory.is_data(value):
                way = f"ptr[{at} + {number * word:#x}]" if number else f"ptr[{at}]"
                queue.append((way, hops + 1, value))


class _Memory:
    def __init__(self, machine: AnyGuest, before: Snapshot) -> None:
        self._machine, self._image = machine, machine.memory()
        self.now, self._before = AddressSpace(), AddressSpace()
        self.now.restore(self._image)
        self._before.restore(before.memory)
        self._is_windows = any(each.name.lower().endswith(".dll") for each in machine.modules)
        self._global_sizes: dict[int, int] = {}

    def is_data(self, address: int) -> bool:
        region = find_region(self.now.regions, address)
        return region is not None and Protection.WRITE in region.protection

    def has_changed(self, address: int, data: Bytes) -> bool:
        with suppress(BadAddressError):
            return not np.array_equal(self._before.read(address, len(data)), data)
        return bool(data.any())

    def globals(self) -> Iterator[tuple[str, int, int]]:
        """Those that changed, and what others point to. Each reaches to the next one in use."""
        machine = self._machine
        module = next(
            each for each in machine.modules if each is not getattr(machine, "runtime", None)
        )
        scanner = Scanner(self._image, machine.architecture, module)
        used = np.unique(Functions(scanner).references.operands.targets).tolist()
        for address, following in zip(used, [*used[1:], module.base + module.size], strict=True):
            if (region := find_region(self.now.regions, address)) and self.is_data(address):
                size = self._global_sizes[address] = min(following, region.end) - address
                name = module.names.get(address, "")
                shown = f"{address - module.base + module.preferred_base:#x}"
                at = f"address({repr(name) if name.isascii() and name.isidentifier() else shown})"
                if self.has_changed(address, self.now.read(address, size)):
                    yield at, 2, address
                elif self.is_data(target := scanner.number(address)) and target not in module:
                    yield f"ptr[{at}]", _DEPTH - 1, target

    def size_at(self, address: int, saved: Mapping[str, Number]) -> int:
        """To the end of its heap block, or else to the next thing that is known."""
        machine, region = self._machine, find_region(self.now.regions, address)
        if region is None or not self.is_data(address) or address in machine.stack:
            return 0
        if address in self._global_sizes:
            return self._global_sizes[address]
        if machine.process.has_block_headers and address in machine.heap:
            block = machine.heap_blocks.find(address)
            return min(max(block.start + block.size - address, 0), _LARGEST) if block else 0
        later = (int(at) for at in saved.values() if at > address)
        room = min(region.end, *later, address + _LARGEST) - address
        if not self._is_windows and (size := self._glibc_size(address, region.start, room)):
            return size
        if address not in saved.values() and not self._is_windows:  # the inside of a block
            return min(room, _OBJECT_BYTES)
        size = 0
        while size < room:  # on through what has changed
            part = self.now.read(address + size, min(_STEP, room - size))
            if not self.has_changed(address + size, part):
                break
            size += len(part)
        used = len(np.trim_zeros(self.now.read(address, size), "b")) if size else _OBJECT_BYTES
        return min(round_up(used, 8), room)

    def _glibc_size(self, address: int, lowest: int, room: int) -> int:
        """Before each of its blocks lies the size, with flags in the lowest bits."""
        word = self._machine.architecture.pointer_size
        if address % 16 or address - word < lowest:
            return 0
        header = int.from_bytes(self.now.read(address - word, word).tobytes(), "little")
        size = header // 16 * 16 - 2 * word
        return size if 0 < size <= room and not header & 8 else 0
