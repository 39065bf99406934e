"""Keeping the real CPU from the instructions whose results belong to one CPU or one moment.

Most of them cannot be made to fault, so the code is searched for their bytes. A match is then one
of three things:

- part of other instructions, or of a jump table, and left alone;
- surely an instruction, as a known function leads to it, and covered with an `int3`;
- anything else, which may be data, so its bytes stay and its page is made not executable.

Writable memory is never executable, since the guest could put such an instruction there.
"""

import functools
import hashlib
import json
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cachetools
import numpy as np
from numpy.typing import NDArray

from tgen.emulator.engines.decoding import LONGEST, PREFIXES, REX, Decoded, decode
from tgen.emulator.engines.unwinding import Functions
from tgen.emulator.images.linux_memory import VDSO
from tgen.emulator.memory.pages import MemoryImage, Pages, runs
from tgen.emulator.memory.regions import PAGE, Protection
from tgen.errors import TgenError
from tgen.files import atomic_write

_NAMES = re.compile(
    r"f(sin|cos|sincos|ptan|patan|2xm1|yl2x|yl2xp1|prem1?)|v?(rcp|rsqrt)(14|28)?[sp][sd]"
    r"|cpuid|rd(tscp?|rand|seed|pid)"
)
_OPCODES = [  # apart, since a search for one first byte is many times quicker
    re.compile(pattern, re.DOTALL)
    for pattern in (
        rb"\xd9(?=[\xf0-\xf3\xf5\xf8\xf9\xfb\xfe\xff])",
        rb"\x0f(?=[\x31\x52\x53\xa2]|\x01\xf9|\xc7[\xf0-\xff])",
        rb"\xc5(?=.[\x52\x53])",
        rb"\xc4(?=[\x01\x21\x41\x61\x81\xa1\xc1\xe1].[\x52\x53])",
        rb"\x62(?=[%s]..[\x4c-\x4f\xca-\xcd])" % re.escape(bytes(range(2, 256, 16))),
    )
]
_VERSION = 2
"""Of the search. Results on disk from another are not used."""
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
_offsets: cachetools.LRUCache[bytes, list[tuple[int, bool]]] = cachetools.LRUCache(1024)
_lock = threading.Lock()


def screen(image: MemoryImage, bits: int = 32) -> Screen:
    """Every seed of a guest has the same code, so this is worked out once."""
    fixed = [saved for saved in image if Protection.WRITE not in saved.region.protection]
    own = _remembered(tuple(saved for saved in fixed if not saved.file), bits)
    dumped = _remembered(tuple(saved for saved in fixed if saved.file), bits)
    return Screen(own.traps | dumped.traps, own.closed | dumped.closed)


def may_depend_on_cpu(image: MemoryImage) -> bool:
    """Whether it has an instruction in which CPUs differ, or code that it can rewrite."""
    rewritable = Protection.WRITE | Protection.EXECUTE
    # A dump has its system's libraries, and they all ask for the CPU's model.
    is_plain = not any(saved.file or rewritable in saved.region.protection for saved in image)
    return not is_plain or any(screen(image))


@functools.cache
def this_cpu() -> str:
    """Its maker and family, within which these instructions give the same results."""
    about = Path("/proc/cpuinfo").read_text("ascii", "replace")
    return " family ".join(re.findall(r"(?m)^(?:vendor_id|cpu family)\s*: (.*)", about)[:2])


def _remembered(fixed: MemoryImage, bits: int) -> Screen:
    digest = hashlib.sha256(repr((_VERSION, bits)).encode())
    for saved in fixed:
        written = list(runs(saved.used))
        digest.update(repr((saved.region, saved.file and saved.file[:2], written)).encode())
        for start, end in written:
            digest.update(saved.array[start:end].data)
    with _lock:
        if (key := digest.digest()) not in _screens:
            if fixed and (file := fixed[0].file):
                path = file.path.with_name(f"{file.path.name}.{key.hex()[:32]}.screen")
                _screens[key] = _load(path) or _save(path, _screen(fixed, bits))
            else:
                _screens[key] = _screen(fixed, bits)
        return _screens[key]


def _load(path: Path) -> Screen | None:
    try:
        traps, closed = json.loads(path.read_bytes())
        return Screen(frozenset(traps), frozenset(closed))
    except (OSError, ValueError, TypeError):
        return None


def _save(path: Path, found: Screen) -> Screen:
    """Beside the unpacked dump, for other workers. Those of dumps that have gone are deleted."""
    with suppress(OSError, TgenError):
        with atomic_write(path) as file:
            file.write(json.dumps([sorted(each) for each in found]).encode())
        for other in path.parent.glob("*.dump.*.screen"):
            if not other.with_suffix("").with_suffix("").exists():
                other.unlink()
    return found


def _screen(fixed: MemoryImage, bits: int) -> Screen:
    traps, closed = set(), set()
    for code in _stretches(fixed, bits):
        # 64-bit code is the same wherever it was loaded, so a game's dumps share what is found.
        key = hashlib.sha256(code.data).digest() if code.start >> 32 and fixed[0].file else b""
        if not key or key not in _offsets:
            matches = (match for opcode in _OPCODES for match in opcode.finditer(code.data))
            found = (each for m in matches for each in code.instructions_at(code.start + m.start()))
            _offsets[key] = [(address - code.start, is_sure) for address, is_sure in found]
        for offset, is_sure in _offsets[key]:
            if is_sure:
                traps.add(code.start + offset)
            else:
                closed.add((code.start + offset) // PAGE * PAGE)
    return Screen(frozenset(traps), frozenset(closed))


def _stretches(fixed: MemoryImage, bits: int) -> Iterator["_Code"]:
    groups: list[list[Pages]] = []
    for saved in fixed:
        if Protection.EXECUTE in saved.region.protection:
            if not groups or groups[-1][-1].region.end != saved.region.start:
                groups.append([])
            groups[-1].append(saved)
    for group in groups:
        # A dump's regions are named for their modules, and all of them are too much to search.
        names = {saved.region.name for saved in group}
        module = tuple(each for each in fixed if not each.file or each.region.name in names)
        data = b"".join(saved.read().data for saved in group)
        yield _Code(group[0].region.start, data, module, bits)


class _Code:
    """Executable memory without a gap. `module` is where its tables of addresses may be."""

    def __init__(self, start: int, data: bytes, module: MemoryImage, bits: int) -> None:
        self.start, self.end, self.data = start, start + len(data), data
        self._module, self._bits, self._known = module, bits, Functions(module, bits)
        self._prefixes = PREFIXES + REX * (bits == 64)

    def instructions_at(self, opcode: int) -> Iterator[tuple[int, bool]]:
        """Where a CPU-dependent instruction with this opcode may start, and if it surely does."""
        first = opcode
        lowest = max(self.start, opcode - LONGEST)
        while first > lowest and self._byte(first - 1) in self._prefixes:
            first -= 1
        starts = [at for at in range(first, opcode + 1) if self._depends_on_cpu(at)]
        if not starts or self._is_in_jump_table(opcode):
            return
        low, high = max(opcode - _BEFORE, self.start), min(opcode + _AFTER, self.end)
        settled = low + _SETTLING * (low > self.start)
        if (function := self._known.around(opcode)) and function.start >= low:
            low = settled = function.start
        in_order = {each[0]: each for each in self._sweep(low, high) if each[0] >= settled}
        entries = self._entries[np.searchsorted(self._entries, settled) :]
        aimed = [*entries[: np.searchsorted(entries, high)].tolist(), *_targets(in_order.values())]
        reached = in_order | self._follow(aimed, settled, high, in_order)
        if not (starts := [at for at in starts if at in reached]):
            return
        if compiled := self._compiled(function):
            starts = [at for at in starts if at in compiled]
            if not self._known.may_hold_data:
                yield from ((at, True) for at in starts)
                return
        for at in starts:
            overlaps = any(other < at < other + each[1] for other, each in reached.items())
            is_called = at in in_order and not overlaps and self._is_called(at)
            yield at, is_called or self._is_spare(at)

    def _byte(self, at: int) -> int:
        return self.data[at - self.start]

    def _decode(self, at: int, size: int, count: int = 0) -> list[Decoded]:
        return decode(self.data[at - self.start : at - self.start + size], at, count, self._bits)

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

    def _compiled(self, function: range) -> set[int]:
        """Where its instructions start; nothing if data or a jump puts the decoding in doubt."""
        if not self.start <= function.start < function.stop <= self.end:
            return set()
        swept = self._decode(function.start, len(function))
        starts = {each[0] for each in swept}
        is_whole = sum(each[1] for each in swept) == len(function)
        is_sound = is_whole and all(at in starts for at in _targets(swept) if at in function)
        return starts if is_sound else set()

    def _is_spare(self, at: int) -> bool:
        """Linux keeps spare instructions after the vDSO's functions, and nothing reads them."""
        is_vdso = any(each.region.name == VDSO and at in each.region for each in self._module)
        return is_vdso and bool((self._known.starts <= at).any())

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
        called = self._aimed_at(np.frombuffer(self.data, np.uint8) == 0xE8)
        return self._within(np.concatenate([called, self._known.starts]))

    @functools.cached_property
    def _entries(self) -> NDArray[np.int64]:
        """Whatever looks like the target of a call, a long jump or a pointer, in order."""
        data = np.frombuffer(self.data, np.uint8)
        jumps = (data == 0xE9) | ((data >> 4 == 8) & (np.roll(data, 1) == 0x0F))
        word = f"<u{self._bits // 8}"
        parts = [self._functions, self._aimed_at(jumps)]
        parts += (self._within(saved.read().view(word)) for saved in self._module)
        if self._bits == 64:  # lea from RIP
            parts.append(self._aimed_at((data & 0xC7 == 5) & (np.roll(data, 1) == 0x8D)))
        if self.end <= 1 << 32:
            parts.append(self._within(self._words))
        return np.unique(np.concatenate(parts))


def _targets(instructions: Iterable[Decoded]) -> list[int]:
    """Of the direct jumps among them."""
    return [
        int(operands, 0)
        for _, _, mnemonic, operands in instructions
        if mnemonic.rpartition(" ")[2].startswith(("j", "loop")) and operands[:1].isdigit()
    ]
