"""The guest's memory inside the linear memory: loading an image, and undoing what was written."""

import ctypes
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tgen.emulator.engines.wasm import state
from tgen.emulator.engines.wasm.runtime import pages
from tgen.emulator.memory import host as host_memory
from tgen.emulator.memory.pages import MemoryImage, Pages
from tgen.emulator.memory.regions import DATA, PAGE, Protection, Region, round_up

_PAGES = 1 << 20


class GuestMemory:
    def __init__(self, base: int) -> None:
        """`base` is the host's address of the linear memory."""
        self._base = base
        whole = (ctypes.c_ubyte * (state.GUEST + _PAGES * PAGE)).from_address(base)
        self.linear: NDArray[np.uint8] = np.frombuffer(memoryview(whole), np.uint8)
        """Touching a part that is not open would crash the process."""
        self.open(state.DIRTY, state.LEAVES)
        self.bytes = self.linear[state.GUEST :]
        self._dirty = self.linear[state.DIRTY :][:_PAGES]
        self._protection = self.linear[state.PROTECTION :][:_PAGES]
        self.image: MemoryImage = ()

    def open(self, start: int, end: int) -> None:
        """A part of the engine's own state."""
        pages.protect(self._base + start, self._base + end, DATA)

    def close(self) -> None:
        """Before wasmtime gives the addresses back."""
        host_memory.forget(self._base, self._base + len(self.linear))

    def allows(self, address: int, size: int, access: Protection) -> bool:
        first, last = address // PAGE, (address + size - 1) // PAGE
        protection = self._protection[first : last + 1].tobytes()
        return first >= 0 and last < _PAGES and all(each & access for each in set(protection))

    def word_at(self, address: int) -> int:
        if not self.allows(address, 4, Protection.READ):
            return 0
        return int.from_bytes(self.bytes[address : address + 4].tobytes(), "little")

    def write(self, address: int, data: bytes) -> None:
        self.bytes[address : address + len(data)] = np.frombuffer(data, np.uint8)
        self._dirty[address // PAGE : (address + len(data) - 1) // PAGE + 1] = 1

    def written(self) -> Iterator[tuple[Pages, NDArray[np.bool_]]]:
        """Each writable region of the image, and which of its pages may differ from it."""
        for saved in self.image:
            region = saved.region
            if Protection.WRITE in region.protection:
                dirty = self._dirty[region.start // PAGE - 1 : region.end // PAGE + 1].view(bool)
                if dirty.any():
                    yield saved, dirty[:-2] | dirty[1:-1] | dirty[2:]

    def undo(self) -> None:
        """Go back to the image."""
        for saved, chosen in self.written():
            saved.copy_to(self.bytes[saved.region.start :], chosen)
        self._clear_dirty()

    def load(self, image: MemoryImage) -> None:
        self._clear_dirty()
        for saved in self.image:
            self._protection_of(saved.region)[:] = 0
            self._protect(*self._host_pages(saved.region), Protection(0))
        self.image = image
        for saved in image:
            self._protection_of(saved.region)[:] = saved.region.protection & DATA
            self._protect(*self._host_pages(saved.region), DATA)
            saved.copy_to(self.bytes[saved.region.start :], saved.used | bool(saved.file))
        for saved in image:
            self._enforce(saved.region)

    def _clear_dirty(self) -> None:
        for saved in self.image:
            self._dirty[saved.region.start // PAGE - 1 : saved.region.end // PAGE + 1] = 0

    def _protection_of(self, region: Region) -> NDArray[np.uint8]:
        return self._protection[region.start // PAGE : region.end // PAGE]

    def _host_pages(self, region: Region) -> tuple[int, int]:
        return region.start - region.start % pages.HOST_PAGE, round_up(region.end, pages.HOST_PAGE)

    def _protect(self, start: int, end: int, protection: Protection) -> None:
        pages.protect(self._base + state.GUEST + start, self._base + state.GUEST + end, protection)

    def _enforce(self, region: Region) -> None:
        """A host page allows whatever any guest page in it does."""
        start, end = self._host_pages(region)
        size = pages.HOST_PAGE
        inside = self._protection[start // PAGE : end // PAGE].reshape(-1, size // PAGE)
        protection = np.bitwise_or.reduce(inside, axis=1)
        edges = [0, *(np.flatnonzero(np.diff(protection)) + 1).tolist(), len(protection)]
        for first, last in pairwise(edges):
            self._protect(
                start + first * size, start + last * size, Protection(int(protection[first]))
            )
