"""Where a module's functions start, and which of them refer to an address."""

import struct
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from tgen.emulator.finding.references import Addresses, Links, References, Use
from tgen.emulator.finding.scanning import Scanner

_DYNAMIC, _UNWIND_INDEX, _PLT_GOT = 2, 0x6474_E550, 3
_USUAL_INDEX = b"\x01\x1b\x03\x3b"  # a count, then pairs of offsets from the index itself
_CHAINED = 0x20
_MOST_FUNCTIONS = 1 << 22
_BEFORE_A_FUNCTION = (0x00, 0x90, 0xC3, 0xCC)  # padding, or the end of `ret` or `ret n`


class Functions:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner, self._base = scanner, scanner.module.base
        self._is_elf = scanner.read(self._base, 4) == b"\x7fELF"
        self.references = References(scanner, self._got())

    def referring_to(self, wanted: range) -> dict[int, set[int]]:
        """By address: those that have it in an instruction."""
        sources, targets = self.references.operands
        chosen = (targets >= wanted.start) & (targets < wanted.stop)
        found: dict[int, set[int]] = {}
        for owner, target in zip(self.holding(sources[chosen]), targets[chosen], strict=True):
            found.setdefault(int(target), set()).update(filter(None, [int(owner)]))
        return found

    def holding(self, addresses: Addresses) -> Addresses:
        """The start of each one's function, or 0."""
        starts, owners = self.pieces
        holders: Addresses = np.r_[0, owners][np.searchsorted(starts, addresses, "right")]
        return holders

    @cached_property
    def pieces(self) -> Links:
        """Where each stretch of code starts, in order, and where its function does."""
        if not self._is_elf and self._scanner.word == 8:
            return self._from_pdata()
        if self._is_elf and (starts := self._from_eh_frame()) is not None:
            return Links(starts, self._owners_of_cold_paths(starts))
        return Links(guessed := self._guessed(), guessed)

    def _owners_of_cold_paths(self, starts: Addresses) -> Addresses:
        """GCC moves a function's rare paths to a piece of their own, which only it branches to."""
        found, owners = self.references, starts.copy()
        sources, targets = (np.searchsorted(starts, each, "right") - 1 for each in found.branches)
        exports = np.array([*self._scanner.module.exports.values()], np.int64)
        entries = np.r_[found.calls[1], found.pointers[1], found.operands[1], exports]
        is_cold = (sources != targets) & (np.minimum(sources, targets) >= 0)
        is_cold[is_cold] = ~np.isin(starts, entries)[targets[is_cold]]
        owners[targets[is_cold]] = starts[sources[is_cold]]
        return owners

    def _from_eh_frame(self) -> Addresses | None:
        index, scanner = self._elf_segment(_UNWIND_INDEX), self._scanner
        if not index or scanner.read(index, 4) != _USUAL_INDEX:
            return None
        table = scanner.read(index + 12, 8 * min(scanner.number(index + 8, 4), _MOST_FUNCTIONS))
        return index + np.frombuffer(table, "<i4")[::2].astype(np.int64)

    def _from_pdata(self) -> Links:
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
        return Links(*pairs.T)

    def _unchained(self, start: int, info: int) -> int:
        for _ in range(32):
            flags, _, codes = self._scanner.read(info, 3)
            if not flags & _CHAINED:
                break
            parent = self._scanner.read(info + 4 + (codes + 1 & ~1) * 2, 12)
            start, info = (self._base + each for each in struct.unpack("<I4xI", parent))
        return start

    def _guessed(self) -> Addresses:
        """Exports, what follows padding, and what is called or pointed to and begins as one."""
        scanner, references = self._scanner, self.references
        found = [np.array([*scanner.module.exports.values(), scanner.module.entry or 0], np.int64)]
        taken = references.operands[1][references.uses == Use.ADDRESS]
        aimed = np.setdiff1d(np.r_[references.pointers[1], taken], [*self._switch_cases()])
        for start, data in scanner.code():
            at = np.arange(16, len(data), 16)  # Visual C++ pads with int3
            found.append(
                start + at[(data[at - 2] == 0xCC) & (data[at - 1] == 0xCC) & (data[at] != 0xCC)]
            )
            for addresses, step in ((references.calls[1], 1), (aimed, 4)):
                at = addresses[(addresses >= start) & (addresses < start + len(data))]
                follows_one = np.isin(data[at - start - 1], _BEFORE_A_FUNCTION)
                found.append(at[(at % 16 == 0) | (follows_one & (at % step == 0))])
        starts = np.unique([*filter(scanner.is_code, np.concatenate(found).tolist())]).astype(int)
        # A tail call jumps out of its own function.
        origin, goal = (np.searchsorted(starts, each, "right") for each in references.jumps)
        left_for = references.jumps.targets[origin != goal]
        return np.union1d(starts, left_for[left_for % 16 == 0])

    def _switch_cases(self) -> Iterator[int]:
        for jump in self._scanner.matches(rb"\xff\x24[\x85\x8d\x95\x9d\xad\xb5\xbd]"):
            table = self._scanner.number(jump + 3, 4)
            while abs((case := self._scanner.number(table, 4)) - jump) < 1 << 16:
                yield case
                table += 4

    def _got(self) -> int:
        """From which position-independent 32-bit code counts."""
        is_movable = self._is_elf and not self._scanner.module.preferred_base
        at = self._elf_segment(_DYNAMIC) if is_movable and self._scanner.word == 4 else 0
        while at and (tag := self._scanner.number(at)):
            if tag == _PLT_GOT:
                got, module = self._scanner.number(at + 4), self._scanner.module
                return got if got in module else got - module.preferred_base + module.base
            at += 8
        return 0

    def _elf_segment(self, kind: int) -> int:
        scanner, base = self._scanner, self._base
        head, entry = ("<32xQ14xHH", "<I12xQ") if scanner.word == 8 else ("<28xI10xHH", "<I4xI")
        offset, size, count = struct.unpack_from(head, scanner.read(base, 64))
        headers = (scanner.read(base + offset + n * size, 24) for n in range(count))
        address = dict(struct.unpack_from(entry, each) for each in headers).get(kind)
        return int(address - scanner.module.preferred_base + base) if address else 0
