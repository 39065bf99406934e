"""The guest's memory inside the linear memory: loading an image, and undoing what was written."""

import ctypes
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from tgen.emulator.engines.wasm import state
from tgen.emulator.engines.wasm.layout import ADDRESS_BITS, MARGIN, WINDOW, Layout
from tgen.emulator.engines.wasm.runtime import pages
from tgen.emulator.memory import host as host_memory
from tgen.emulator.memory.pages import Bytes, Mask, MemoryImage, Pages
from tgen.emulator.memory.regions import DATA, PAGE, Protection, Region, round_up

_FAR_AWAY = -1 << ADDRESS_BITS - 1
"""As a window's distance, it makes every address in the window wild."""


class GuestMemory:
    """Touching a part of its arrays that is not open would crash the process."""

    def __init__(self, base: int, guest_base: int, layout: Layout) -> None:
        """The host's addresses of the state's memory and of the guest's, which may be the same."""
        self._base, self._guest_base, self.layout = base, guest_base + state.GUEST, layout.kind
        self.state, self._bytes = _array(base, state.GUEST), _array(self._guest_base, layout.size)
        count = round_up((layout.size + MARGIN) // PAGE, 0x1_0000)
        self._dirty = self.open(state.DIRTY, count).view(bool)
        self._protection = self.open(state.PROTECTION, count)
        self.directory = self.open(state.DIRECTORY, 8 * count).view("<u4")
        if layout.bits == 64:
            self._windows = self.open(state.WINDOWS, state.LEAVES - state.WINDOWS).view("<i8")
        self.image: MemoryImage = ()
        self._ends = np.zeros(0, int)
        """The linear page after each region."""
        self._arrange(self.layout)

    def open(self, start: int, size: int) -> Bytes:
        """A part of the engine's own state."""
        pages.protect(self._base + start, self._base + start + size, DATA)
        return self.state[start : start + size]

    def close(self) -> None:
        """Before wasmtime gives the addresses back."""
        host_memory.forget(self._base, self._base + len(self.state))
        host_memory.forget(self._guest_base, self._guest_base + len(self._bytes))

    def view(self, address: int, size: int) -> Bytes:
        start = self.layout.linear(address)
        return self._bytes[start : start + size]

    def allows(self, address: int, size: int, access: Protection) -> bool:
        start = self.layout.linear(address)
        protection = self._protection[start // PAGE : (start + size - 1) // PAGE + 1].tobytes()
        return address >= 0 and all(each & access for each in set(protection))

    def word_at(self, address: int) -> int:
        if not self.allows(address, 4, Protection.READ):
            return 0
        return int.from_bytes(self.view(address, 4).tobytes(), "little")

    def write(self, address: int, data: bytes) -> None:
        start = self.layout.linear(address)
        self._bytes[start : start + len(data)] = np.frombuffer(data, np.uint8)
        self._dirty[start // PAGE : (start + len(data) - 1) // PAGE + 1] = True

    def written(self) -> Iterator[tuple[Pages, Mask]]:
        """Each writable region that may differ from the image, and in which pages."""
        found = self._dirty_pages()
        near = np.searchsorted(self._ends, np.concatenate([found - 1, found, found + 1]), "right")
        for index in np.unique(near[near < len(self.image)]).tolist():
            if Protection.WRITE in (saved := self.image[index]).region.protection:
                span = self._pages_of(saved.region)
                dirty = self._dirty[span.start - 1 : span.stop + 1]
                yield saved, dirty[:-2] | dirty[1:-1] | dirty[2:]

    def undo(self) -> None:
        """Go back to the image."""
        for saved, chosen in self.written():
            saved.copy_to(self.view(saved.region.start, saved.region.size), chosen)
        self._dirty[self._dirty_pages()] = False

    def load(self, image: MemoryImage, layout: Layout) -> None:
        self._dirty[self._dirty_pages()] = False
        for saved in self.image:
            self._protection[self._pages_of(saved.region)] = 0
            self._protect(*self._host_pages(saved.region), Protection(0))
        self._arrange(layout)
        self.image = image
        self._ends = np.array([self._pages_of(saved.region).stop for saved in image], int)
        for saved in image:
            self._protection[self._pages_of(saved.region)] = saved.region.protection & DATA
            self._protect(*self._host_pages(saved.region), DATA)
            lacking = saved.used | ~self._share_file(saved) if saved.file else saved.used
            saved.copy_to(self.view(saved.region.start, saved.region.size), lacking)
        for saved in image:
            self._enforce(saved.region)

    def _arrange(self, layout: Layout) -> None:
        """A window's distance of 0 makes it wild too, unless the window is among the lowest."""
        old, self.layout = self.layout, layout
        if layout.bits == 64:
            for start, end, _ in old.areas:
                self._windows[start // WINDOW : end // WINDOW] = 0
            self._windows[: layout.size // WINDOW] = _FAR_AWAY
            for start, end, linear in layout.areas:
                self._windows[start // WINDOW : end // WINDOW] = start - linear

    def _share_file(self, saved: Pages) -> Mask:
        """Map a region's whole host pages from its file, and say which pages that covers."""
        assert saved.file
        shared, first = np.zeros_like(saved.used), self.layout.linear(saved.region.start)
        start = -first % pages.HOST_PAGE
        size = (saved.region.size - start) // pages.HOST_PAGE * pages.HOST_PAGE
        at = self._guest_base + first + start
        if size > 0 and pages.map_file(at, size, saved.file.path, saved.file.offset + start):
            shared[start // PAGE : (start + size) // PAGE] = True
        return shared

    def _dirty_pages(self) -> "np.ndarray[tuple[int], np.dtype[np.intp]]":
        return np.flatnonzero(self._dirty[: self._ends[-1] + 1 if self.image else 0])

    def _pages_of(self, region: Region) -> slice:
        first = self.layout.linear(region.start) // PAGE
        return slice(first, first + region.size // PAGE)

    def _host_pages(self, region: Region) -> tuple[int, int]:
        start = self.layout.linear(region.start)
        return start - start % pages.HOST_PAGE, round_up(start + region.size, pages.HOST_PAGE)

    def _protect(self, start: int, end: int, protection: Protection) -> None:
        pages.protect(self._guest_base + start, self._guest_base + end, protection)

    def _enforce(self, region: Region) -> None:
        """A host page allows whatever any guest page in it does."""
        if DATA in region.protection:
            return
        start, end = self._host_pages(region)
        size = pages.HOST_PAGE
        inside = self._protection[start // PAGE : end // PAGE].reshape(-1, size // PAGE)
        allowed = np.bitwise_or.reduce(inside, axis=1)
        edges = [0, *(np.flatnonzero(np.diff(allowed)) + 1).tolist(), len(allowed)]
        for first, last in pairwise(edges):
            self._protect(
                start + first * size, start + last * size, Protection(int(allowed[first]))
            )


def _array(address: int, size: int) -> Bytes:
    return np.frombuffer(memoryview((ctypes.c_ubyte * size).from_address(address)), np.uint8)
