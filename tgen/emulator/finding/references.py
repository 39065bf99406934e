"""What a module's code and data refer to.

Decoding 10 MB of code would take minutes, so these look at every byte as if an operand began
there. Few of the false ones point into the module.
"""

from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.emulator.finding.scanning import Scanner
from tgen.emulator.memory.pages import Bytes

Addresses = NDArray[np.int64]

_LEA, _SHORT_LOADS, _SHORT_STORES = 0x8D, (0xA0, 0xA1), (0xA2, 0xA3)
_MOVES = (0x88, 0x89, 0xC6, 0xC7)
_STORES = [0x86, 0x87, *_MOVES, *range(0, 0x38, 8), *range(1, 0x38, 8)]
_STORES_AFTER_0F = [0x11, 0x13, 0x17, 0x29, 0x7E, 0x7F, 0xD6, *range(0x90, 0xA0)]
_STORES_OF_GROUPS = [  # an opcode, and the middle of its ModRM byte
    8 * opcode + middle
    for opcodes, middles in (
        ((0x80, 0x81, 0x83), range(7)),
        ((0xFE, 0xFF), (0, 1)),
        ((0xD9, 0xDB, 0xDD, 0xDF), (2, 3, 7)),
    )
    for opcode in opcodes
    for middle in middles
]
_BYTE_FOLLOWS, _WORD_FOLLOWS = (0x6B, 0x80, 0x83, 0xC6, 0xF6), (0x69, 0x81, 0xC7)


class Use(IntEnum):
    ADDRESS = 0
    """It is only taken."""
    READ = 1
    WRITE = 2


class Links(NamedTuple):
    sources: Addresses
    targets: Addresses


class References:
    """`got` is the address from which position-independent 32-bit code counts."""

    def __init__(self, scanner: Scanner, got: int) -> None:
        self._scanner, self._module, self.got = scanner, scanner.module, got

    @cached_property
    def calls(self) -> Links:
        return self._aimed(lambda data: data == 0xE8)

    @cached_property
    def jumps(self) -> Links:
        return self._aimed(lambda data: data == 0xE9)

    @cached_property
    def branches(self) -> Links:
        return self._aimed(lambda data: (data >> 4 == 8) & (np.roll(data, 1) == 0x0F))

    @cached_property
    def pointers(self) -> Links:
        """The aligned words of its data that point into it."""
        found, word = [], self._scanner.word
        for pages in self._scanner.pages:
            if not self._scanner.is_code(start := pages.region.start):
                values = pages.read().view(f"<u{word}").astype(np.int64)
                (places,) = np.nonzero(self._is_inside(values))
                found.append((start + word * places, values[places]))
        return Links(*_joined(found, 2))

    @property
    def operands(self) -> Links:
        """Addresses in instructions: as they are, from RIP or from the GOT."""
        return Links(*self._operands[:2])

    @property
    def uses(self) -> Addresses:
        """The `Use` of each of `operands`."""
        return self._operands[2]

    @cached_property
    def _operands(self) -> list[Addresses]:
        found, is_wide = [], self._scanner.word == 8
        for start, data in self._scanner.code():
            words = _words(data)
            if is_wide:
                at = np.flatnonzero(data[: len(words) - 1] & 0xC7 == 5) + 1
                targets = start + at + 4 + words[at] + _immediate_sizes(data, at)
                found.append((start + at, targets, _uses(data, at)))
            if self.got:
                at = np.flatnonzero(data[: len(words) - 1] >> 6 == 2) + 1  # [register + distance]
                found.append((start + at, self.got + words[at].astype(np.int64), _uses(data, at)))
            if self._module.base + self._module.size <= 1 << 32 - is_wide:
                low = np.uint32(self._module.base)
                (at,) = np.nonzero(words.view("<u4") - low < self._module.size)
                modrm, before = data[at - 1], data[at - 2]
                is_indexed = (before & 0xC7 == 4) & (modrm & 7 == 5)  # `modrm` is then a SIB byte
                is_operand = (modrm & 0xC7 == 5) | (modrm >> 6 == 2) & (modrm < 0xB8)
                kinds = [_uses(data, at - 1), _uses(data, at)]
                uses = np.select([is_indexed, is_operand], kinds, Use.ADDRESS)
                uses[np.isin(data[at - 1], _SHORT_LOADS)] = Use.READ
                uses[np.isin(data[at - 1], _SHORT_STORES)] = Use.WRITE
                found.append((start + at, words.view("<u4")[at], uses))
        columns = _joined(found, 3)
        is_inside = self._is_inside(columns[1])
        return [each[is_inside] for each in columns]

    def stores_through_lea(self) -> Links:
        """Those of `operands` that go into a register, which a store soon uses as its address."""
        (places, targets), found = self.operands, []
        for start, data in self._scanner.code():
            chosen = (
                (self.uses == Use.ADDRESS) & (places > start) & (places < start + len(data) - 32)
            )
            at = places[chosen] - start
            register, after = data[at - 1, None] >> 3 & 7, at[:, None] + np.arange(4, 24)
            stores = np.isin(data[after], _MOVES) & (data[after + 1] & 0xC7 == register)
            is_stored = (data[at - 2] == _LEA) & stores.any(axis=1)
            found.append((start + at[is_stored], targets[chosen][is_stored]))
        return Links(*_joined(found, 2))

    def _aimed(self, is_opcode: Callable[[Bytes], NDArray[np.bool_]]) -> Links:
        """The instructions that end in a distance of four bytes."""
        found = []
        for start, data in self._scanner.code():
            after = np.flatnonzero(is_opcode(data)[:-4]) + 1
            targets = start + after + 4 + _words(data)[after]
            found.append((start + after[(inside := self._is_inside(targets))], targets[inside]))
        return Links(*_joined(found, 2))

    def _is_inside(self, addresses: Addresses) -> NDArray[np.bool_]:
        return (addresses >= self._module.base) & (
            addresses < self._module.base + self._module.size
        )


def _uses(data: Bytes, at: Addresses) -> Addresses:
    """Of the operands that follow an opcode and its ModRM byte."""
    escape, opcode, middle = data[at - 3], data[at - 2].astype(int), data[at - 1] >> 3 & 7
    is_plain_store = np.isin(opcode, _STORES) | np.isin(8 * opcode + middle, _STORES_OF_GROUPS)
    is_movq_load = (opcode == 0x7E) & (data[at - 4] == 0xF3)
    is_store = np.where(escape == 0x0F, np.isin(opcode, _STORES_AFTER_0F), is_plain_store)
    return np.select([opcode == _LEA, is_store & ~is_movq_load], [Use.ADDRESS, Use.WRITE], Use.READ)


def _immediate_sizes(data: Bytes, at: Addresses) -> Addresses:
    """RIP is the end of the instruction."""
    before, opcode = data[at - 3], data[at - 2]
    has_word = np.isin(opcode, _WORD_FOLLOWS) | (opcode == 0xF7) & (data[at - 1] == 5)
    sizes = np.isin(opcode, _BYTE_FOLLOWS) + has_word * np.where(before == 0x66, 2, 4)
    return np.where(before == 0x0F, 0, sizes)


def _words(data: Bytes) -> NDArray[np.int32]:
    """The four bytes from each address on."""
    return np.ndarray(len(data) - 3, "<i4", data, strides=1)


def _joined(parts: Iterable[tuple[NDArray[np.integer], ...]], width: int) -> list[Addresses]:
    columns = zip([np.empty(0, np.int64)] * width, *parts, strict=True)
    return [np.concatenate(each, dtype=np.int64) for each in columns]
