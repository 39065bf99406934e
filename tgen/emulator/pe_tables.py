"""A PE file's imports, exports and relocations, each read whole or refused.

pefile reads these too, but it stops without an error after a few thousand entries, which would
leave the other imports unbound.
"""

import itertools
import struct
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.emulator.memory import PAGE

_BY_ORDINAL = 0x8000_0000
_PADDING, _HIGH_LOW = 0, 3
_MOST_BLOCKS = limits.IMAGE_BYTES // PAGE


class TableError(Exception):
    """The text says what is wrong, to follow the file's name."""


class Tables:
    """Reads an image by offset from its base. Outside `parts`, an image holds zeros."""

    def __init__(self, parts: Sequence[tuple[int, memoryview]], size: int) -> None:
        self._parts = parts[::-1]  # the last one loaded lies on top
        self._size = size
        self._name_bytes = 0

    def imports(self, directory: int) -> Iterator[tuple[str, str | int, int]]:
        """Each import's library, its name or ordinal, and the offset of its slot."""
        count = 0
        for at in itertools.count(directory, 20) if directory else ():
            lookup, library_name, slots = self._unpack("<I8xII", at)
            if not library_name or not slots:
                return
            _check_count((at - directory) // 20 + 1, limits.IMPORTS, "libraries to import from")
            library = self._name(library_name)
            for step in itertools.count(0, 4):
                (entry,) = self._unpack("<I", (lookup or slots) + step)
                if not entry:
                    break
                count += 1
                _check_count(count, limits.IMPORTS, "imports")
                self._check_inside(slots + step, 4)
                symbol = entry & 0xFFFF if entry & _BY_ORDINAL else self._name(entry + 2)
                yield library, symbol, slots + step

    def exports(self, directory: int, length: int) -> dict[str | int, int]:
        """Offsets, by ordinal and by name."""
        if not directory:
            return {}
        first, count, named, functions, names, indexes = self._unpack("<16x6I", directory)
        _check_count(max(count, named), limits.EXPORTS, "exports")
        # A forwarder points at text within the directory, so importing it binds to a trap.
        offsets = {
            index: offset
            for index, offset in enumerate(self._unpack(f"<{count}I", functions))
            if offset and not directory <= offset < directory + length
        }
        exports: dict[str | int, int] = {}
        for name, index in zip(
            self._unpack(f"<{named}I", names), self._unpack(f"<{named}H", indexes), strict=True
        ):
            if index in offsets:
                exports[first + index] = exports[self._name(name)] = offsets[index]
        exports.update((first + index, offset) for index, offset in offsets.items())
        return exports

    def relocation_table(self, directory: int, length: int) -> bytes:
        _check_count(length, limits.RELOCATION_BYTES, "bytes of relocations")
        return self._stored(directory, length)

    def _stored(self, offset: int, length: int) -> bytes:
        """Fewer than `length` where the part ends."""
        for start, content in self._parts:
            if 0 <= offset - start < len(content):
                return bytes(content[offset - start : offset - start + length])
        return b""

    def _unpack(self, layout: str, offset: int) -> tuple[int, ...]:
        length = struct.calcsize(layout)
        self._check_inside(offset, length)
        return struct.unpack(layout, self._stored(offset, length).ljust(length, b"\0"))

    def _name(self, offset: int) -> str:
        name = self._stored(offset, limits.SYMBOL_BYTES + 1).partition(b"\0")[0]
        if not name:
            raise TableError(f"an import or an export has no name at offset {offset:#x}")
        _check_count(len(name), limits.SYMBOL_BYTES, "bytes in one name")
        # Names may share their bytes, so the file's size is no bound.
        self._name_bytes += len(name)
        _check_count(self._name_bytes, limits.ALL_SYMBOLS_BYTES, "bytes of names")
        return name.decode("latin-1")

    def _check_inside(self, offset: int, length: int) -> None:
        if offset + length > self._size:
            raise TableError(f"its imports or exports lead outside the image, to {offset:#x}")


def relocations(table: bytes, image_size: int) -> NDArray[np.int64]:
    """The table is a row of blocks: a page, a length, then two bytes for each address there."""
    pages, blocks, at = [], [], 0
    while at + 8 <= len(table):
        page, length = struct.unpack_from("<II", table, at)
        if length < 8 or at + length > len(table):
            raise TableError("its relocations are cut short")
        pages.append(page)
        blocks.append(table[at + 8 : at + length - length % 2])
        _check_count(len(blocks), _MOST_BLOCKS, "blocks of relocations")
        at += length
    entries = np.frombuffer(b"".join(blocks), "<u2")
    offsets = np.repeat(np.array(pages, np.int64), [len(block) // 2 for block in blocks])
    offsets += entries & 0xFFF
    kinds = entries >> 12
    is_address = (kinds == _HIGH_LOW) & (offsets <= image_size - 4)
    wrong = ~is_address & (kinds != _PADDING)
    if wrong.any():
        first = wrong.argmax()
        raise TableError(
            f"it has a relocation of type {kinds[first]} at offset {offsets[first]:#x}"
        )
    return offsets.compress(is_address)


def _check_count(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise TableError(f"it is past the limit of {limit:,} {what}")
