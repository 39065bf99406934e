"""Where a module's functions start, and which of them refer to an address."""

import struct
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tgen.emulator.finding.scanning import Scanner
from tgen.emulator.memory.pages import Bytes

Addresses = NDArray[np.int64]

_DYNAMIC, _UNWIND_INDEX, _PLT_GOT = 2, 0x6474_E550, 3
_USUAL_INDEX = b"\x01\x1b\x03\x3b"  # a count, then pairs of offsets from the index itself
_CHAINED = 0x20
_MOST_FUNCTIONS = 1 << 22
_BEFORE_A_FUNCTION = (0x00, 0x90, 0xC3, 0xCC)  # padding, or the end of `ret` or `ret n`


class Functions:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner, self._base = scanner, scanner.module.base
        self._is_elf = scanner.read(self._base, 4) == b"\x7fELF"

    def referring_to(self, wanted: range) -> dict[int, set[int]]:
        """By address: those that have it in an instruction, as it is, from RIP or from the GOT."""
        found: dict[int, set[int]] = {}
        for start, data in self._scanner.code():
            words = _words(data)
            for base in (
                {0, self._got} if self._scanner.word == 4 else [0] * (wanted.start < 1 << 31)
            ):
                low = np.uint32((wanted.start - base) % 2**32)
                for at in np.flatnonzero(words.view("<u4") - low < len(wanted)).tolist():
                    if base and data[at - 1] >> 6 != 2:  # no ModRM for [register + distance]
                        continue
                    found.setdefault((int(words[at]) + base) % 2**32, set()).add(start + at)
            if self._scanner.word == 8:
                places = np.flatnonzero(data[: len(words) - 1] & 0xC7 == 5) + 1  # after a ModRM
                targets = start + places + 4 + words[places]
                for n in np.flatnonzero((targets >= wanted.start) & (targets < wanted.stop)):
                    found.setdefault(int(targets[n]), set()).add(start + int(places[n]))
        return {at: {*filter(None, map(self.holding, places))} for at, places in found.items()}

    def holding(self, address: int) -> int | None:
        starts, owners = self._pieces
        if not (index := int(np.searchsorted(starts, address, "right"))):
            return None
        # GCC moves a function's rare paths to a piece of their own, which only it branches to.
        piece = range(starts[index - 1], starts[index] if index < len(starts) else address + 1)
        sources, targets = self._branches
        inward = sources[(targets >= piece.start) & (targets < piece.stop)]
        outside = [each for each in inward.tolist() if each not in piece]
        if self._is_elf and outside and piece.start not in self._called:
            index = int(np.searchsorted(starts, outside[0], "right"))
        return int(owners[index - 1])

    @cached_property
    def _pieces(self) -> tuple[Addresses, Addresses]:
        """Where each stretch of code starts, in order, and where its function does."""
        if not self._is_elf and self._scanner.word == 8:
            return self._from_pdata()
        starts = self._from_eh_frame() if self._is_elf else None
        return (self._guessed() if starts is None else starts,) * 2

    def _from_eh_frame(self) -> Addresses | None:
        index, scanner = self._elf_segment(_UNWIND_INDEX), self._scanner
        if not index or scanner.read(index, 4) != _USUAL_INDEX:
            return None
        table = scanner.read(index + 12, 8 * min(scanner.number(index + 8, 4), _MOST_FUNCTIONS))
        return index + np.frombuffer(table, "<i4")[::2].astype(np.int64)

    def _from_pdata(self) -> tuple[Addresses, Addresses]:
        """It leaves out functions that use no stack, so those are guessed in its gaps."""
        scanner, base = self._scanner, self._base
        entry = base + scanner.number(base + 0x3C, 4) + 160
        offset, size = struct.unpack("<II", scanner.read(entry, 8))
        data = scanner.read(base + offset, min(size // 12, _MOST_FUNCTIONS) * 12)
        table = base + np.frombuffer(data, "<u4").reshape(-1, 3).astype(np.int64)
        owners = {start: self._unchained(start, info) for start, _, info in table.tolist()}
        guessed = self._guessed()
        ends = np.r_[0, table[:, 1]][np.searchsorted(table[:, 0], guessed, "right")]
        owners |= {each: each for each in guessed[guessed >= ends].tolist()}
        pairs = np.array(sorted(owners.items()), np.int64).reshape(-1, 2)
        return pairs[:, 0], pairs[:, 1]

    def _unchained(self, start: int, info: int) -> int:
        for _ in range(32):
            flags, _, codes = self._scanner.read(info, 3)
            if not flags & _CHAINED:
                break
            parent = self._scanner.read(info + 4 + (codes + 1 & ~1) * 2, 12)
            start, info = (self._base + each for each in struct.unpack("<I4xI", parent))
        return start

    def _guessed(self) -> Addresses:
        """Exports, and what is called or pointed to and begins as a function does."""
        scanner, pointers = self._scanner, [np.empty(0, np.int64)]
        for pages in scanner.pages:
            if not scanner.is_code(pages.region.start):
                pointers.append(pages.read().view(f"<u{scanner.word}").astype(np.int64))
        found = [np.array([*scanner.module.exports.values()], np.int64)]
        aimed = np.setdiff1d(np.concatenate(pointers), [*self._switch_cases()])
        for start, data in scanner.code():
            for addresses, step in ((self._called, 1), (aimed, 4)):
                at = addresses[(addresses >= start) & (addresses < start + len(data))]
                follows_one = np.isin(data[at - start - 1], _BEFORE_A_FUNCTION)
                found.append(at[(at % 16 == 0) | (follows_one & (at % step == 0))])
        return np.unique(np.concatenate(found))

    def _switch_cases(self) -> Iterator[int]:
        for jump in self._scanner.matches(rb"\xff\x24[\x85\x8d\x95\x9d\xad\xb5\xbd]"):
            table = self._scanner.number(jump + 3, 4)
            while abs((case := self._scanner.number(table, 4)) - jump) < 1 << 16:
                yield case
                table += 4

    @cached_property
    def _called(self) -> Addresses:
        return np.unique(self._aimed(lambda data: data == 0xE8)[1])

    @cached_property
    def _branches(self) -> tuple[Addresses, Addresses]:
        return self._aimed(lambda data: (data >> 4 == 8) & (np.roll(data, 1) == 0x0F))

    def _aimed(
        self, is_opcode: Callable[[Bytes], NDArray[np.bool_]]
    ) -> tuple[Addresses, Addresses]:
        """The instructions that seem to end in a distance of four bytes, and their targets."""
        sources, targets = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for start, data in self._scanner.code():
            after = np.flatnonzero(is_opcode(data)[:-4]) + 1
            sources.append(start + after)
            targets.append(start + after + 4 + _words(data)[after])
        return np.concatenate(sources), np.concatenate(targets)

    @cached_property
    def _got(self) -> int:
        """From which position-independent 32-bit code counts."""
        at = self._elf_segment(_DYNAMIC) if self._is_elf else 0
        while at and (tag := self._scanner.number(at)):
            if tag == _PLT_GOT:
                return self._scanner.number(at + 4)
            at += 8
        return 0

    def _elf_segment(self, kind: int) -> int:
        scanner, base = self._scanner, self._base
        head, entry = ("<32xQ14xHH", "<I12xQ") if scanner.word == 8 else ("<28xI10xHH", "<I4xI")
        offset, size, count = struct.unpack_from(head, scanner.read(base, 64))
        headers = (scanner.read(base + offset + n * size, 24) for n in range(count))
        address = dict(struct.unpack_from(entry, each) for each in headers).get(kind)
        return int(address - scanner.module.preferred_base + base) if address else 0


def _words(data: Bytes) -> NDArray[np.int32]:
    """The four bytes from each address on."""
    return np.ndarray(len(data) - 3, "<i4", data, strides=1)
