"""Where a loaded module's functions are, by the tables that its exceptions are unwound with."""

import struct

import numpy as np
from numpy.typing import NDArray

from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.pages import MemoryImage
from tgen.emulator.memory.regions import PAGE, BadAddressError

_LOAD, _EH_FRAME = 1, 0x6474_E550
_USUAL_ENCODINGS = bytes.fromhex("01 1b 03 3b")
_MOST_FUNCTIONS = 1 << 22


class Functions:
    """`module` is its read-only regions. One with no table, or a damaged one, has no functions."""

    def __init__(self, module: MemoryImage, bits: int) -> None:
        self._space, self._bits = AddressSpace(), bits
        self._space.restore(module)
        self._frames: NDArray[np.int64] = np.empty(0, np.int64)
        self._ends: NDArray[np.int64] = np.empty(0, np.int64)
        self.starts: NDArray[np.int64] = np.empty(0, np.int64)
        try:
            head = self._space.read(base := module[0].region.start, PAGE).tobytes()
            if head.startswith(b"\x7fELF"):
                self._read_elf(base, head)
            elif head.startswith(b"MZ") and bits == 64:
                self._read_pe(base, head)
        except (BadAddressError, struct.error, LookupError, OverflowError):
            pass

    @property
    def may_hold_data(self) -> bool:
        """Microsoft's compiler counts a function's jump tables as a part of it."""
        return bool(len(self._ends))

    def around(self, address: int) -> range:
        if (index := int(np.searchsorted(self.starts, address, "right")) - 1) < 0:
            return range(0)
        start = int(self.starts[index])
        try:
            end = int(self._ends[index]) if self.may_hold_data else start + self._size(index)
        except BadAddressError:
            return range(0)
        return range(start, end) if address < end else range(0)

    def _size(self, index: int) -> int:
        return int.from_bytes(self._space.read(int(self._frames[index]) + 12, 4).data, "little")

    def _read_elf(self, base: int, head: bytes) -> None:
        layouts = ("<32xQ14xHH", "<I12xQ") if self._bits == 64 else ("<28xI10xHH", "<I4xI")
        first, size, count = struct.unpack_from(layouts[0], head)
        headers = [struct.unpack_from(layouts[1], head, first + size * n) for n in range(count)]
        addresses = dict(reversed(headers))
        table = base - addresses[_LOAD] // PAGE * PAGE + addresses[_EH_FRAME]
        encodings, count = struct.unpack("<4s4xI", self._space.read(table, 12).data)
        if encodings == _USUAL_ENCODINGS:
            self.starts, self._frames = table + self._rows(table + 12, count, 2).T

    def _read_pe(self, base: int, head: bytes) -> None:
        (header,) = struct.unpack_from("<I", head, 0x3C)
        table, size = struct.unpack_from("<II", head, header + 160)
        self.starts, self._ends, _ = base + self._rows(base + table, size // 12, 3).T

    def _rows(self, address: int, count: int, width: int) -> NDArray[np.int64]:
        words = self._space.read(address, min(count, _MOST_FUNCTIONS) * width * 4).view("<i4")
        rows: NDArray[np.int64] = words.reshape(-1, width).astype(np.int64)
        return rows[np.argsort(rows[:, 0], kind="stable")]
