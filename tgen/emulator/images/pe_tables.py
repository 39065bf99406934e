"""A PE file's imports, exports and relocations, each read whole or refused.

pefile reads these too, but it stops without an error after a few thousand entries, which would
leave the other imports unbound.
"""

import itertools
import re
import struct
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.emulator.memory.regions import PAGE

_BY_ORDINAL = 0x8000_0000
_PADDING, _HIGH_LOW = 0, 3
_MOST_BLOCKS = limits.IMAGE_BYTES // PAGE
_SYMBOL = np.dtype(
    {
        "names": ["name", "value", "section", "storage"],
        "formats": ["<u8", "<u4", "<i2", "u1"],
        "offsets": [0, 8, 12, 16],
        "itemsize": 18,
    }
)
_PUBLIC = 2
_DELAY_DESCRIPTOR = re.compile(rb"\x01\0\0\0(?=([^\0]...|.[^\0]..|..[^\0].).{12}\0{12})", re.DOTALL)

ImportEntry = tuple[str, str | int, int]
"""Its library, its name or ordinal, and the offset of its slot."""


class TableError(Exception):
    """The text says what is wrong, to follow the file's name."""


class Tables:
    """Reads an image by offset from its base. Outside `parts`, an image holds zeros."""

    def __init__(self, parts: Sequence[tuple[int, memoryview]], size: int) -> None:
        self._parts = parts[::-1]  # the last one loaded lies on top
        self._size = size
        self._name_bytes = self._imports = 0

    def imports(self, directory: int) -> Iterator[ImportEntry]:
        for at in itertools.count(directory, 20) if directory else ():
            lookup, library_name, slots = self._unpack("<I8xII", at)
            if not library_name or not slots:
                return
            _check_count((at - directory) // 20 + 1, limits.IMPORTS, "libraries to import from")
            yield from self._imports_from(library_name, lookup or slots, slots)

    def delay_imports(self, descriptors: Iterable[int], base: int) -> Iterator[ImportEntry]:
        for number, at in enumerate(descriptors, 1):
            has_offsets, library_name, slots, lookup = self._unpack("<II4xII", at)
            if not library_name:
                return
            _check_count(number, limits.IMPORTS, "libraries to import from")
            shift = 0 if has_offsets & 1 else base  # Visual C++ 6 wrote addresses
            yield from self._imports_from(
                library_name - shift, lookup - shift, slots - shift, shift
            )

    def unlisted_delay_descriptors(self) -> Iterator[int]:
        """GNU ld 2.40 leaves these out of the header, so they are found by their shape."""
        for start, content in self._parts:
            for found in itertools.islice(_DELAY_DESCRIPTOR.finditer(content), limits.IMPORTS):
                name = self._stored(int.from_bytes(found[1], "little"), 260).partition(b"\0")[0]
                if name.lower().endswith(b".dll"):
                    yield start + found.start()

    def _imports_from(
        self, library_name: int, lookup: int, slots: int, shift: int = 0
    ) -> Iterator[ImportEntry]:
        library = self._name(library_name)
        for step in itertools.count(0, 4):
            (entry,) = self._unpack("<I", lookup + step)
            if not entry:
                return
            self._imports += 1
            _check_count(self._imports, limits.IMPORTS, "imports")
            self._check_inside(slots + step, 4)
            symbol = entry & 0xFFFF if entry & _BY_ORDINAL else self._name(entry - shift + 2)
            yield library, symbol, slots + step

    def tls_callbacks(self, directory: int, base: int) -> Iterator[int]:
        """Their offsets."""
        (table,) = self._unpack("<12xI", directory) if directory else (0,)
        for number in range(limits.TLS_CALLBACKS if table else 0):
            (callback,) = self._unpack("<I", table - base + 4 * number)
            if not callback:
                return
            yield callback - base

    def forwarder(self, offset: int) -> tuple[str, str | int] | None:
        """The library and the symbol in a text such as `NTDLL.RtlFreeHeap` or `noise.#3`."""
        text = self._name(offset) if self._stored(offset, 1).strip(b"\0") else ""
        library, _, symbol = text.rpartition(".")
        if not library:
            return None
        is_ordinal = re.fullmatch("#[0-9]{1,5}", symbol)
        file = library if "." in library else f"{library}.dll"
        return file, int(symbol[1:]) if is_ordinal else symbol

    def exports(self, directory: int) -> dict[str | int, int]:
        """Offsets, by ordinal and by name. One within the directory is a forwarder's text."""
        if not directory:
            return {}
        first, count, named, functions, names, indexes = self._unpack("<16x6I", directory)
        _check_count(max(count, named), limits.EXPORTS, "exports")
        offsets = {
            index: offset
            for index, offset in enumerate(self._unpack(f"<{count}I", functions))
            if offset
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
        if not 0 <= offset <= self._size - length:
            raise TableError(f"its imports or exports lead outside the image, to {offset:#x}")


def relocations(table: bytes, image_size: int) -> NDArray[np.int64]:
    """The table is a row of blocks: a page, a length, then two bytes for each address there."""
    pages, blocks, at = [], [], 0
    while at + 8 <= len(table):
        page, length = struct.unpack_from("<II", table, at)
        if not length:  # Windows stops here, and some linkers pad with zeros
            break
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


def find_symbol(table: memoryview, count: int, name: bytes) -> tuple[int, int] | None:
    """A public COFF symbol's section, from 1, and its offset there. Long names follow the table."""
    count = min(count, len(table) // _SYMBOL.itemsize)
    symbols = np.frombuffer(table, _SYMBOL, count)
    keys = [int.from_bytes(name, "little")] if len(name) <= 8 else []
    strings = table[count * _SYMBOL.itemsize :]
    places = itertools.islice(re.finditer(re.escape(name) + b"\0", strings), 1024)
    keys += [found.start() << 32 for found in places]
    is_public = (symbols["storage"] == _PUBLIC) & (symbols["section"] > 0)
    for symbol in symbols[is_public & np.isin(symbols["name"], np.array(keys, np.uint64))]:
        return int(symbol["section"]), int(symbol["value"])
    return None


def _check_count(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise TableError(f"it is past the limit of {limit:,} {what}")
