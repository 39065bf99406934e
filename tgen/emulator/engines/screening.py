"""Keeping the real CPU from the instructions whose results belong to one CPU or one moment.

Most of them cannot be made to fault, so the code is searched for their bytes. A match is then one
of three things:

- part of other instructions, or of a jump table, and left alone;
- surely an instruction, as a called function leads to it, and covered with an `int3`;
- anything else, which may be data, so its bytes stay and its page is made not executable.

Writable memory is never executable, since the guest could put such an instruction there.
"""

import functools
import hashlib
import re
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import cachetools
import numpy as np
from numpy.typing import NDArray

from tgen.emulator.engines.decoding import LONGEST, PREFIXES, Decoded, decode
from tgen.emulator.memory.pages import MemoryImage
from tgen.emulator.memory.regions import PAGE, Protection

_NAMES = re.compile(
    r"f(sin|cos|sincos|ptan|patan|2xm1|yl2x|yl2xp1|prem1?)|v?(rcp|rsqrt)[sp]s"
    r"|cpuid|rd(tscp?|rand|seed|pid)"
)
_OPCODES = re.compile(
    rb"\xd9(?=[\xf0-\xf3\xf5\xf8\xf9\xfb\xfe\xff])"
    rb"|\x0f(?=[\x31\x52\x53\xa2]|\x01\xf9|\xc7[\xf0-\xff])"
    rb"|\xc5(?=[\xc0-\xff][\x52\x53])|\xc4(?=[\xc1\xe1].[\x52\x53])",
    re.DOTALL,
)
_BEFORE, _AFTER = 192, 128
"""How much is decoded round a match: as far as a short jump reaches, and `_SETTLING`."""
_SETTLING = 48
"""Decoding that starts in the middle of an instruction has fallen into step after this."""
_NEAREST_FUNCTIONS, _LONGEST_FUNCTION = 12, 4000
_ENDS = re.compile(r"(\w+ )?(ret.*|l?jmp|int3|ud2|hlt)")


class Screen(NamedTuple):
    traps: frozenset[int] = frozenset()
    """The addresses that get an `int3`."""
    closed: frozenset[int] = frozenset()
    """The first addresses of the pages that must not run."""


_screens: cachetools.LRUCache[bytes, Screen] = cachetools.LRUCache(64)
_lock = threading.Lock()


def screen(image: MemoryImage) -> Screen:
    """Every seed of a guest has the same code, so this is worked out once."""
    fixed = [saved for saved in image if Protection.WRITE not in saved.region.protection]
    digest = hashlib.sha256(repr([saved.region for saved in fixed]).encode())
    for saved in fixed:
        digest.update(saved.read().data)
    with _lock:
        if (key := digest.digest()) not in _screens:
            _screens[key] = _screen(tuple(fixed))
        return _screens[key]


def may_depend_on_cpu(image: MemoryImage) -> bool:
    """Whether it has an instruction in which CPUs differ, or code that it can rewrite."""
    rewritable = Protection.WRITE | Protection.EXECUTE
    return any(screen(image)) or any(rewritable in saved.region.protection for saved in image)


@functools.cache
def this_cpu() -> str:
    """Its maker and family, within which these instructions give the same results."""
    about = Path("/proc/cpuinfo").read_text("ascii", "replace")
    return " family ".join(re.findall(r"(?m)^(?:vendor_id|cpu family)\s*: (.*)", about)[:2])


def _screen(fixed: MemoryImage) -> Screen:
    traps, closed = set(), set()
    for code in _stretches(fixed):
        for match in _OPCODES.finditer(code.data):
            for address, is_sure in code.instructions_at(code.start + match.start()):
                if is_sure:
                    traps.add(address)
                else:
                    closed.add(address - address % PAGE)
    return Screen(frozenset(traps), frozenset(closed))


def _stretches(fixed: MemoryImage) -> list["_Code"]:
    found: list[_Code] = []
    for saved in fixed:
        if Protection.EXECUTE in saved.region.protection:
            start, data = saved.region.start, bytes(saved.read().data)
            if found and found[-1].end == start:
                before = found.pop()
                start, data = before.start, before.data + data
            found.append(_Code(start, data, fixed))
    return found


class _Code:
    """Executable memory without a gap."""

    def __init__(self, start: int, data: bytes, fixed: MemoryImage) -> None:
        self.start, self.end, self.data, self._fixed = start, start + len(data), data, fixed

    def instructions_at(self, opcode: int) -> Iterator[tuple[int, bool]]:
        """Where a CPU-dependent instruction with this opcode may start, and if it surely does."""
        first = opcode
        while first > max(self.start, opcode - LONGEST) and self._byte(first - 1) in PREFIXES:
            first -= 1
        starts = [at for at in range(first, opcode + 1) if self._depends_on_cpu(at)]
        if not starts or self._is_in_jump_table(opcode):
            return
        low, high = max(opcode - _BEFORE, self.start), min(opcode + _AFTER, self.end)
        settled = low + _SETTLING * (low > self.start)
        in_order = {each[0]: each for each in self._sweep(low, high) if each[0] >= settled}
        entries = self._entries[np.searchsorted(self._entries, settled) :]
        aimed = [*entries[: np.searchsorted(entries, high)].tolist(), *_targets(in_order.values())]
        reached = in_order | self._follow(aimed, settled, high, in_order)
        for at in starts:
            if at in reached:
                overlaps = any(other < at < other + each[1] for other, each in reached.items())
                yield at, at in in_order and not overlaps and self._is_called(at)

    def _byte(self, at: int) -> int:
        return self.data[at - self.start]

    def _decode(self, at: int, size: int, count: int = 0) -> list[Decoded]:
        return decode(self.data[at - self.start : at - self.start + size], at, count)

    def _depends_on_cpu(self, at: int) -> bool:
        found = self._decode(at, 4 * LONGEST, 6)
        if not found or not _NAMES.fullmatch(name := found[0][2].rpartition(" ")[2]):
            return False
        # How far one step of a remainder gets differs, but the usual loop ends the same.
        return not (name.startswith("fprem") and at in _targets(found))

    def _is_in_jump_table(self, at: int) -> bool:
        """Whether it is within one of three addresses of this code in a row."""

        def is_address(place: int) -> bool:
            word = self.data[max(place - self.start, 0) : place - self.start + 4]
            return len(word) == 4 and self.start <= int.from_bytes(word, "little") < self.end

        return any(all(map(is_address, (p, p + 4, p + 8))) for p in range(at - 11, at + 1))

    def _sweep(self, at: int, end: int) -> Iterator[Decoded]:
        """One instruction after another, passing over padding and bytes that are none."""
        while at < end:
            before = at
            for each in self._decode(at, end - at + LONGEST):
                yield each
                at += each[1]
                if at >= end or (not self._byte(at) and _ENDS.fullmatch(each[2])):
                    break
            at += at == before
            while at < end and not self._byte(at):
                at += 1

    def _follow(
        self, entries: list[int], low: int, high: int, known: dict[int, Decoded]
    ) -> dict[int, Decoded]:
        """What jumps and falling through lead to from the entries, short of what is known."""
        found: dict[int, Decoded] = {}
        while entries and len(found) < _LONGEST_FUNCTION:
            at = entries.pop()
            if not low <= at < high or at in found or at in known:
                continue
            for each in (decoded := self._decode(at, 8 * LONGEST, 8)):
                found[each[0]] = each
                entries += _targets([each])
                at += each[1]
                if _ENDS.fullmatch(each[2]) or at in found or at in known:
                    break
            else:
                entries += [at] * bool(decoded)
        return found

    def _is_called(self, at: int) -> bool:
        before = self._functions[: np.searchsorted(self._functions, at, "right")]
        roots = before[-_NEAREST_FUNCTIONS:].tolist()
        return at in self._follow(roots, roots[0] if roots else at, self.end, {})

    @functools.cached_property
    def _words(self) -> NDArray[np.uint32]:
        """The four bytes from each address on."""
        return np.ndarray(len(self.data) - 3, "<u4", self.data, strides=(1,))

    def _aimed_at(self, is_opcode: NDArray[np.bool_]) -> NDArray[np.int64]:
        after = np.flatnonzero(is_opcode[: len(self._words) - 1]) + 1
        return self._within(self.start + after + 4 + self._words[after].view("<i4"))

    def _within(self, addresses: NDArray[np.integer]) -> NDArray[np.int64]:
        inside = addresses[(addresses >= self.start) & (addresses < self.end)]
        return np.unique(inside).astype(np.int64)

    @functools.cached_property
    def _functions(self) -> NDArray[np.int64]:
        return self._aimed_at(np.frombuffer(self.data, np.uint8) == 0xE8)

    @functools.cached_property
    def _entries(self) -> NDArray[np.int64]:
        """Whatever looks like the target of a call, a long jump or a pointer, in order."""
        data = np.frombuffer(self.data, np.uint8)
        jumps = (data == 0xE9) | ((data >> 4 == 8) & (np.roll(data, 1) == 0x0F))
        tables = (self._within(saved.read().view("<u4")) for saved in self._fixed)
        parts = [self._functions, self._aimed_at(jumps), self._within(self._words), *tables]
        return np.unique(np.concatenate(parts))


def _targets(instructions: Iterable[Decoded]) -> list[int]:
    """Of the direct jumps among them."""
    return [
        int(operands, 0)
        for _, _, mnemonic, operands in instructions
        if mnemonic.rpartition(" ")[2].startswith(("j", "loop")) and operands[:1].isdigit()
    ]
