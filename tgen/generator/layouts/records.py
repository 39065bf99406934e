"""Finding a group's records in guest memory: in an array, a vector or a linked list."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.emulator import BadAddressError
from tgen.emulator.gather import gather
from tgen.errors import InputError
from tgen.generator.layouts.computed import for_each
from tgen.generator.steps.runner import Runner
from tgen.profile.expressions.tree import Expression, Number
from tgen.profile.schema.entities import FIELD_FORMATS, PARENT, RECORD, EntityTable
from tgen.profile.shapes import used_bytes

_BYTES_A_VALUE = 8
"""What a number is taken to need as text, so that a list of bytes cannot swell without bound."""

Columns = dict[str, NDArray[Any]]
_Found = tuple[NDArray[np.void], NDArray[np.uint64]]
"""Records, and the address of each."""


@dataclass(frozen=True)
class Records:
    """One group's, in the guest's order. Each array has an element for each record."""

    table: EntityTable
    stored: Columns
    """The fields that lie in the records."""
    given: Columns
    """What else their expressions know: their addresses, and their parents' numbers."""
    parents: NDArray[np.int64] | None = None
    """Places among the records of the group that these are within."""

    def __len__(self) -> int:
        return len(next(iter(self.given.values())))

    def only(self, chosen: NDArray[Any]) -> "Records":
        stored, given = ({n: a[chosen] for n, a in c.items()} for c in (self.stored, self.given))
        parents = None if self.parents is None else self.parents[chosen]
        return Records(self.table, stored, given, parents)

    def evaluate(self, runner: Runner, formula: Expression) -> list[Number]:
        columns = self.given | {name: self.stored[name] for name in self.table.numbers}
        used = {name: each.tolist() for name, each in columns.items() if name in formula.names}
        return for_each(runner, formula, used | {"": [0] * len(self)})

    def wanted(self, runner: Runner) -> "Records":
        """Those that the table's `where` keeps."""
        where = self.table.where
        return self.only(np.array(self.evaluate(runner, where), np.bool_)) if where else self

    @property
    def as_parents(self) -> Columns:
        numbers = {f"{PARENT}_{name}": self.stored[name] for name in self.table.numbers}
        return numbers | {PARENT: self.given[RECORD]}

    def scopes(self, runner: Runner) -> Iterator[Runner]:
        """For each record in turn, the runner with that one as `parent`."""
        columns = {name: each.tolist() for name, each in self.as_parents.items()}
        scope = replace(runner, names=runner.names.copy())
        for row in zip(*columns.values(), strict=True):
            runner.machine.check_time()
            scope.names.update(zip(columns, row, strict=True))
            yield scope


@contextmanager
def in_record(number: int, group: str | None) -> Iterator[None]:
    """Say under which parent a complaint arose."""
    try:
        yield
    except (BadAddressError, InputError) as error:
        raise InputError(f"within record {number + 1:,} of the {group}, {error}") from None


def read_records(runner: Runner, table: EntityTable, parents: Records | None = None) -> Records:
    reader = _Reader(table, runner.abi.architecture.pointer_size)
    if parents is None:
        data, addresses = reader.read(runner)
        return Records(table, _columns(data), {RECORD: addresses}).wanted(runner)
    parts = [reader.nothing()]
    for number, scope in enumerate(parents.scopes(runner)):
        with in_record(number, table.within):
            parts.append(reader.read(scope))
    owners = np.repeat(np.arange(len(parents)), [len(data) for data, _ in parts[1:]])
    stored = {name: np.concatenate([data[name] for data, _ in parts]) for name in table.stored}
    given = {name: each[owners] for name, each in parents.as_parents.items()}
    given[RECORD] = np.concatenate([addresses for _, addresses in parts])
    return Records(table, stored, given, owners).wanted(runner)


def most_records(table: EntityTable, size: int = 1) -> int:
    values = sum(field.length or 1 for field in table.fields.values())
    return min(limits.ENTITY_BYTES // max(size, _BYTES_A_VALUE * values), limits.CHUNK_ENTITIES)


def _columns(data: NDArray[np.void]) -> Columns:
    return {name: data[name] for name in data.dtype.names or ()}


class _Reader:
    """Reads a group in one or more runs, which share its limit."""

    def __init__(self, table: EntityTable, word: int) -> None:
        self._table, self._word, self._count = table, word, 0
        ends = [each.end(word) for each in table.fields.values()]
        ends.append(1 if table.next is None else table.next + word)
        if table.size and max(ends) > table.size:
            raise InputError(f"a pointer has {word} bytes, so one ends past the record's size.")
        self._size, self._used = table.size or max(ends), max(ends)
        self._most = most_records(table, self._size)

    def nothing(self) -> _Found:
        return np.empty(0, self._type(self._size)), np.empty(0, np.uint64)

    def read(self, runner: Runner) -> _Found:
        if self._table.first:
            return self._walk(runner, runner.word(self._table.first))
        machine, table = runner.machine, self._table
        entry = self._word if table.pointers else self._size
        address, count = self._find(runner, entry)
        self._count += count
        if self._count > self._most:
            raise InputError(
                f"the guest claims {self._count:,} records, and the limit for these is "
                f"{self._most:,}."
            )
        if not count:
            return self.nothing()
        data = machine.read_array(address, count * entry)
        if not table.pointers:
            record = self._type(entry)
            machine.heap_blocks.check(address, len(data) - entry + used_bytes(record))
            return data.view(record), address + np.arange(count, dtype=np.uint64) * entry
        machine.heap_blocks.check(address, len(data))
        pointers, words = data.view(f"<u{self._word}"), -(-self._size // 4)
        addresses = pointers[pointers != 0].astype(np.int64)  # a null pointer is an empty slot
        record = self._type(4 * words)
        found = gather(machine, addresses, np.full(len(addresses), words), used=used_bytes(record))
        return found.view(record), addresses.astype(np.uint64)

    def _find(self, runner: Runner, entry: int) -> tuple[int, int]:
        """The first entry's address, and how many there are."""
        table, machine = self._table, runner.machine
        if table.at and table.count:
            return runner.word(table.at), runner.word(table.count)
        assert table.vector
        machine.heap_blocks.check(vector := runner.word(table.vector), 2 * self._word)
        begin, end = machine.read_pointer(vector), machine.read_pointer(vector + self._word)
        count, rest = divmod(end - begin, entry)
        if rest or count < 0:
            raise InputError(
                f"the vector runs from {begin:#x} to {end:#x}, which is not a whole number of "
                f"entries of {entry} bytes."
            )
        return begin, count

    def _walk(self, runner: Runner, address: int) -> _Found:
        table, machine = self._table, runner.machine
        assert table.next is not None
        ends = (0, runner.word(table.end)) if table.end else (0,)
        found: dict[int, bytes] = {}
        while address not in ends:
            machine.check_time()
            if address in found:
                raise InputError(
                    f"the list has a cycle: record {len(found):,} points back to record "
                    f"{[*found].index(address) + 1:,}, at {address:#x}. Check next, or for a ring "
                    "give end, the address of its head."
                )
            if (count := self._count + len(found)) >= self._most:
                raise InputError(f"the list goes on past the limit for these, {count:,} records.")
            try:
                record = found[address] = machine.read(address, self._used)
                machine.heap_blocks.check(address, self._used)
            except BadAddressError as error:
                found.pop(address, None)
                what = f"record {len(found):,} of the list" if found else "the list"
                raise InputError(
                    f"{what} has a wild pointer, {address:#x}. Check list and next. {error}"
                ) from None
            address = int.from_bytes(record[table.next : table.next + self._word], "little")
        self._count += len(found)
        data = np.frombuffer(b"".join(found.values()), self._type(self._used))
        return data, np.array([*found], np.uint64)

    def _type(self, size: int) -> np.dtype[np.void]:
        fields: Mapping[str, Any] = self._table.stored
        formats = [
            f"<u{self._word}"
            if each.pointer
            else (FIELD_FORMATS[each.type], (each.length,) if each.length else ())
            for each in fields.values()
        ]
        offsets = [each.at for each in fields.values()]
        return np.dtype(
            {"names": [*fields], "formats": formats, "offsets": offsets, "itemsize": size}
        )
