"""Entities from an array or a vector of records, whose fields the profile declares."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.emulator.gather import gather
from tgen.emulator.guest import AnyGuest
from tgen.emulator.memory.regions import PAGE
from tgen.errors import InputError
from tgen.generator.layouts.computed import for_each
from tgen.generator.steps.runner import Runner
from tgen.profile.schema.layout_tables import FIELD_FORMATS, EntityTable, RecordField
from tgen.profile.shapes import used_bytes
from tgen.terrain.chunk import Chunk
from tgen.terrain.entities import UNITS_PER_BLOCK, Entity

_BYTES_A_VALUE = 8
"""What a number is taken to need as text, so that a list of bytes cannot swell without bound."""


def read_entities(
    runner: Runner, group: str, table: EntityTable, chunk: Chunk, *, clip: bool
) -> list[Entity]:
    """With `clip`, only those that stand in the chunk. One with no z stands on its surface."""
    records = read_records(runner, table)
    kept = np.arange(len(records))
    places = positions(runner, table, records)
    corner = [each * chunk.size * UNITS_PER_BLOCK for each in (chunk.x, chunk.y)]
    origin = corner if table.coordinates == "chunk" else [0, 0]
    if clip:
        # Roughly at first, so that the rest of a world's list costs little.
        for axis, start, offset in zip("xy", corner, origin, strict=True):
            with np.errstate(invalid="ignore"):
                blocks = places[axis][kept].astype(np.float64) / table.units
            blocks += (offset - start) // UNITS_PER_BLOCK
            kept = kept[(blocks > -1) & (blocks < chunk.size + 1)]

    with np.errstate(invalid="ignore"):
        columns = {
            name: _values(runner.machine, records[name][kept], field)
            for name, field in table.fields.items()
        }
        columns |= {axis: each[kept].tolist() for axis, each in places.items()}
    for name, field in table.fields.items():
        if field.names:
            columns[f"{name}_name"] = [field.names.get(str(each)) for each in columns[name]]
    entities = []
    for row in zip(*columns.values(), strict=True):
        fields = dict(zip(columns, row, strict=True))
        x, y = (position_units(fields.pop(axis), table) + origin[n] for n, axis in enumerate("xy"))
        inside = chunk.covers((x, y, 0))
        if "z" in fields:
            z = position_units(fields.pop("z"), table)
        else:
            i, j = (each // UNITS_PER_BLOCK % chunk.size for each in (x, y))
            z = chunk.height.item(j, i) * UNITS_PER_BLOCK if inside else 0
        if inside or not clip:
            entities.append(Entity(group=group, position=(x, y, z), fields=fields))
    return entities


def positions(
    runner: Runner, table: EntityTable, records: NDArray[np.void]
) -> dict[str, NDArray[Any]]:
    """Each record's x and y, in the guest's units."""
    if not table.position:
        return {axis: records[axis] for axis in "xy"}
    numbers = (name for name, field in table.fields.items() if field.is_one_number)
    fields = {name: records[name].tolist() for name in numbers}
    fields[""] = [0] * len(records)  # so that there are rows, even with no number among the fields
    x, y = (np.array(for_each(runner, each, fields), np.float64) for each in table.position)
    return {"x": x, "y": y}


def read_records(runner: Runner, table: EntityTable) -> NDArray[np.void]:
    """One element for each record, with the table's fields."""
    machine, word = runner.machine, runner.abi.architecture.pointer_size
    entry = word if table.pointers else table.size
    address, count = _find(runner, table, entry)
    values = sum(field.length or 1 for field in table.fields.values())
    most = limits.ENTITY_BYTES // max(table.size, _BYTES_A_VALUE * values)
    if count > (most := min(most, limits.CHUNK_ENTITIES)):
        raise InputError(
            f"the guest claims {count:,} records, and the limit for these is {most:,}."
        )
    data = machine.read_array(address, count * entry) if count else np.empty(0, np.uint8)
    if table.pointers:
        machine.heap_blocks.check(address, len(data))
        return _follow(machine, data.view(f"<u{word}"), table)
    record = _record_type(table, entry, word)
    machine.heap_blocks.check(address, len(data) - entry + used_bytes(record))
    return data.view(record)


def _find(runner: Runner, table: EntityTable, entry: int) -> tuple[int, int]:
    """The first entry's address, and how many there are."""
    if table.at and table.count:
        return runner.word(table.at), runner.word(table.count)
    assert table.vector
    machine, word = runner.machine, runner.abi.architecture.pointer_size
    machine.heap_blocks.check(vector := runner.word(table.vector), 2 * word)
    begin, end = machine.read_pointer(vector), machine.read_pointer(vector + word)
    count, rest = divmod(end - begin, entry)
    if rest or count < 0:
        raise InputError(
            f"the vector runs from {begin:#x} to {end:#x}, which is not a whole number of "
            f"entries of {entry} bytes."
        )
    return begin, count


def _follow(machine: AnyGuest, pointers: NDArray[Any], table: EntityTable) -> NDArray[np.void]:
    """A null pointer is an empty slot."""
    addresses, words = pointers[pointers != 0].astype(np.int64), -(-table.size // 4)
    record = _record_type(table, 4 * words, machine.architecture.pointer_size)
    data = gather(machine, addresses, np.full(len(addresses), words), used=used_bytes(record))
    return data.view(record)


def _record_type(table: EntityTable, size: int, word: int) -> np.dtype[np.void]:
    fields = table.fields.values()
    if any(each.pointer and each.at + word > table.size for each in fields):
        raise InputError(f"a pointer has {word} bytes, so one ends past the record's size.")
    formats = [
        f"<u{word}" if f.pointer else (FIELD_FORMATS[f.type], (f.length,) if f.length else ())
        for f in fields
    ]
    offsets = [each.at for each in fields]
    return np.dtype(
        {"names": [*table.fields], "formats": formats, "offsets": offsets, "itemsize": size}
    )


def _text_at(machine: AnyGuest, address: int, most: int) -> str | None:
    """A page at a time, since what follows the text's end need not exist."""
    data = b""
    while address and len(data) < most and 0 not in data:
        at = address + len(data)
        data += machine.read(at, min(most - len(data), PAGE - at % PAGE))
    return data.partition(b"\0")[0].decode(errors="replace") if address else None


def _values(machine: AnyGuest, column: NDArray[Any], field: RecordField) -> list[Any]:
    if field.pointer and field.length:
        return [_text_at(machine, address, field.length) for address in column.tolist()]
    if field.type == "text":
        return [row.tobytes().partition(b"\0")[0].decode(errors="replace") for row in column]
    if field.type == "bytes":
        return [row.tobytes().hex() for row in column]
    values = (column != 0 if field.type == "bool" else column).tolist()
    return list(map(tuple, values) if field.length else values)


def position_units(value: float, table: EntityTable) -> int:
    units = value * UNITS_PER_BLOCK // table.units
    if not math.isfinite(units) or abs(units) >= 1 << 62:
        raise InputError(f"an entity stands at {value}, which is not a position.")
    return int(units)
