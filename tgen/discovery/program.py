"""A program as functions: what each calls, which texts it uses, and whose method it is."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import count, takewhile

import numpy as np

from tgen.discovery.files import Loaded
from tgen.emulator.finding.functions import Functions
from tgen.emulator.finding.references import Addresses, Links, Use
from tgen.emulator.finding.rtti import class_of

_TEXT = re.compile(rb"([\t\n\r -~]{3,400})\0|((?:[\t\n\r -~]\0){3,200})\0\0")
_STUB = re.compile(rb"(?:\xf3\x0f\x1e[\xfa\xfb])?\xf2?\xff([\x25\xa3])(....)", re.DOTALL)
_LONGEST_TABLE = 4096
_LONGEST_PIECE = 1 << 18


class Program:
    """A function is known by its address in memory."""

    def __init__(self, loaded: Loaded) -> None:
        self.loaded, self.scanner, self.module = loaded, loaded.scanner, loaded.scanner.module
        self.functions = Functions(self.scanner)
        self.references = self.functions.references
        self.starts: Addresses = np.unique(self.functions.pieces.targets)
        self.pointers: dict[int, int] = dict(_pairs(self.references.pointers))

    def shown(self, address: int) -> int:
        """As a disassembler and a profile have it."""
        return address - self.module.base + self.module.preferred_base

    @cached_property
    def spans(self) -> dict[int, list[range]]:
        """Each function's code, from its start."""
        starts, owners = self.functions.pieces
        limits = np.unique([*starts, *(each.region.end for each in self.scanner.pages)])
        ends = np.r_[limits, 0][np.searchsorted(limits, starts, "right")]
        spans: dict[int, list[range]] = defaultdict(list)
        for start, end, owner in zip(starts.tolist(), ends.tolist(), owners.tolist(), strict=True):
            span = range(start, min(end, start + _LONGEST_PIECE))
            spans[owner].insert(0 if start == owner else len(spans[owner]), span)
        return dict(spans)

    def by_function(self, links: Links) -> dict[int, list[int]]:
        """Each function's targets, once each."""
        found: dict[int, dict[int, None]] = defaultdict(dict)
        for function, target in _pairs(Links(self.functions.holding(links[0]), links[1])):
            found[function][target] = None
        return defaultdict(list, {at: [*targets] for at, targets in found.items() if at})

    def operands(self, *uses: Use) -> dict[int, list[int]]:
        chosen = np.isin(self.references.uses, uses)
        return self.by_function(Links(*(each[chosen] for each in self.references.operands)))

    @cached_property
    def used(self) -> dict[int, list[int]]:
        return self.operands(*Use)

    @cached_property
    def _aimed(self) -> dict[int, list[int]]:
        calls, jumps = self.references.calls, self.references.jumps
        leaves = self.functions.holding(jumps.sources) != self.functions.holding(jumps.targets)
        return self.by_function(
            Links(*(np.r_[a, b[leaves]] for a, b in zip(calls, jumps, strict=True)))
        )

    @cached_property
    def callees(self) -> dict[int, set[int]]:
        return defaultdict(set, {f: self.called[f] | self.pointed_to[f] for f in self.spans})

    @cached_property
    def called(self) -> dict[int, set[int]]:
        return {f: {at for at in self._aimed[f] if at in self.spans} - {f} for f in self.spans}

    @cached_property
    def pointed_to(self) -> dict[int, set[int]]:
        """The functions whose address it takes, or that lie in a table that it uses."""
        tables = self._tables()
        return {
            f: {each for at in self.used[f] for each in tables.get(at, ())} - {f}
            for f in self.spans
        }

    @cached_property
    def callers(self) -> dict[int, set[int]]:
        callers = defaultdict[int, set[int]](set)
        for function, callees in [*self.callees.items()]:
            for callee in callees:
                callers[callee].add(function)
        return callers

    def _tables(self) -> dict[int, set[int]]:
        """A table runs on to the next address that code uses. A constructor calls no vtable."""
        heads = np.unique(self.references.operands.targets)
        places, values = self.references.pointers
        tables, virtual = defaultdict(set, {f: {f} for f in self.spans}), self._slots
        before = np.r_[0, heads][np.searchsorted(heads, places, "right")]
        for head, place, value in zip(
            before.tolist(), places.tolist(), values.tolist(), strict=True
        ):
            if value in self.spans and place - head < _LONGEST_TABLE and place not in virtual:
                tables[head].add(value)
        return tables

    @cached_property
    def imports(self) -> dict[int, set[str]]:
        """The functions of other modules that each one calls."""
        aimed = {each for targets in self._aimed.values() for each in targets}
        names = {**self.loaded.imports}
        names |= {at: name for at in aimed if (name := names.get(self.slot_of_stub(at)))}
        return {
            function: {
                names[at] for at in (*self._aimed[function], *self.used[function]) if at in names
            }
            for function in self.starts.tolist()
        }

    def slot_of_stub(self, address: int) -> int:
        if not (stub := _STUB.match(self.scanner.read(address, 12))):
            return 0
        origin = address + stub.end() if self.scanner.word == 8 else 0
        origin = self.references.got if stub[1] == b"\xa3" else origin
        return origin + int.from_bytes(stub[2], "little", signed=bool(origin))

    def text_at(self, address: int) -> str | None:
        # Only ELF linkers let texts share their ends, so elsewhere this is a false reference.
        if self.loaded.is_windows and _TEXT.fullmatch(self.scanner.read(address - 8, 8) + b"\0"):
            return None
        if not (found := _TEXT.match(self.scanner.read_up_to(address, 402))):
            return None
        return found[1].decode() if found[1] else found[2].decode("utf-16-le")

    @cached_property
    def texts(self) -> dict[int, list[str]]:
        places = np.unique(self.references.operands.targets).tolist()
        known = {at: self.text_at(at) for at in places if at not in self.spans}
        return defaultdict(
            list, {f: [*filter(None, map(known.get, used))] for f, used in self.used.items()}
        )

    @cached_property
    def labels(self) -> dict[int, set[str]]:
        """The texts that stand before a function in a table, as in one of commands or bindings."""
        labels, word = defaultdict[int, set[str]](set), self.scanner.word
        for place, value in self.pointers.items():
            if value in self.spans and place not in self._slots:
                earlier = (self.pointers.get(place - n * word) for n in (1, 2, 3))
                data = next((at for at in earlier if at and at not in self.spans), 0)
                labels[value].update(filter(None, [self.text_at(data)]))
        return labels

    @cached_property
    def methods(self) -> dict[int, list[tuple[str, int]]]:
        """The classes and slots in which a virtual function lies."""
        methods = defaultdict[int, list[tuple[str, int]]](list)
        for place, slot in self._slots.items():
            methods[self.pointers[place]].append(slot)
        return methods

    @cached_property
    def _slots(self) -> dict[int, tuple[str, int]]:
        slots, word, is_code = {}, self.scanner.word, self.scanner.is_code

        def is_slot(place: int) -> bool:
            # A pure function is another module's, and an abstract class has no destructors.
            value = self.pointers.get(place)
            return (
                is_code(value)
                if value
                else place in self.loaded.imports or place < table + 2 * word
            )

        for place, value in self.pointers.items():
            if value not in self.spans and (name := class_of(self.scanner, table := place + word)):
                for slot, at in enumerate(takewhile(is_slot, count(table, word))):
                    if at in self.pointers:
                        slots[at] = name, slot
        return slots


def _pairs(links: Links) -> Iterator[tuple[int, int]]:
    return zip(links.sources.tolist(), links.targets.tolist(), strict=True)
