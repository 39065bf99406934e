"""From records to entities: where each stands, and what its fields hold."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.emulator import BadAddressError
from tgen.emulator.guest import AnyGuest
from tgen.emulator.memory.regions import PAGE
from tgen.errors import InputError
from tgen.generator.layouts.records import Records, most_records, read_records
from tgen.generator.steps.runner import Runner, following
from tgen.profile.schema.entities import FIELD_FORMATS, PARENT, TILE_NAME, EntityTable
from tgen.terrain.chunk import Chunk
from tgen.terrain.entities import UNITS_PER_BLOCK, Entity
from tgen.terrain.level import Level

Place = tuple[int, int]


class Groups:
    """One chunk's groups of records, each of which is read once.

    `corners` has, for "world" and "chunk", the block that such coordinates count from.
    """

    def __init__(
        self, runner: Runner, tables: Mapping[str, EntityTable], corners: Mapping[str, Place]
    ) -> None:
        self._runner, self._tables, self._corners = runner, tables, corners
        self._read: dict[str, Records] = {}

    def records(self, group: str) -> Records:
        if group not in self._read:
            table = self._tables[group]
            parents = self.records(table.within) if table.within else None
            with following(f"layout.entities.{group}"):
                self._read[group] = read_records(self._runner, table, parents)
        return self._read[group]

    def put_on_tiles(self, group: str, chosen: NDArray[np.bool_]) -> None:
        """Give a group of tiles a record for each of `chosen` [y, x]."""
        table = self._tables[group]
        if (count := np.count_nonzero(chosen)) > (most := most_records(table)):
            raise InputError(f"there are {count:,} such tiles, and the limit is {most:,}.")
        y, x = np.nonzero(chosen)
        self._read[group] = Records(table, {}, {"x": x, "y": y}).wanted(self._runner)

    def places(self, records: Records) -> list[Place]:
        """In 1/65536 of a block."""
        table = records.table
        if table.coordinates == "parent":
            assert table.within
            assert records.parents is not None
            starts = self.places(self.records(table.within).only(records.parents))
        else:
            x, y = self._corners[table.coordinates]
            starts = [(x * UNITS_PER_BLOCK, y * UNITS_PER_BLOCK)] * len(records)
        own = (each.tolist() for each in positions(self._runner, records))
        return [
            (x0 + position_units(x, table), y0 + position_units(y, table))
            for (x0, y0), x, y in zip(starts, *own, strict=True)
        ]

    def entities(self, group: str, chunk: Chunk, *, clip: bool) -> list[Entity]:
        """With `clip`, only those that stand in the chunk. One with no z stands on its surface."""
        records, table = self.records(group), self._tables[group]
        if clip and table.coordinates != "parent":
            records = self._near(records, chunk)
        columns = {
            name: field_values(self._runner, records, name)
            for name in table.fields
            if name not in ("x", "y")
        }
        for name, field in table.fields.items():
            if field.names and name in columns:
                columns[f"{name}_name"] = [field.names.get(str(each)) for each in columns[name]]
        if isinstance(chunk, Level) and table.tiles:
            ids = chunk.tiles[records.given["y"], records.given["x"]].tolist()
            columns[TILE_NAME] = [chunk.palette[each].name for each in ids]
        if records.parents is not None:
            columns[PARENT] = records.parents.tolist()
        entities = []
        for (x, y), *row in zip(self.places(records), *columns.values(), strict=True):
            fields = dict(zip(columns, row, strict=True))
            inside, z = chunk.covers((x, y, 0)), 0
            if "z" in fields:
                z = position_units(fields.pop("z"), table)
            elif inside and not isinstance(chunk, Level):
                i, j = (each // UNITS_PER_BLOCK % chunk.size for each in (x, y))
                z = chunk.height.item(j, i) * UNITS_PER_BLOCK
            if inside or not clip:
                entities.append(Entity(group=group, position=(x, y, z), fields=fields))
        return entities

    def _near(self, records: Records, chunk: Chunk) -> Records:
        """A rough clip, so that the rest of a world's list costs little."""
        table, is_near = records.table, np.ones(len(records), np.bool_)
        corner, places = self._corners[table.coordinates], positions(self._runner, records)
        for place, start, number in zip(places, corner, (chunk.x, chunk.y), strict=True):
            with np.errstate(invalid="ignore"):
                blocks = place.astype(np.float64) / table.units + (start - number * chunk.size)
            is_near &= (blocks > -1) & (blocks < chunk.size + 1)
        return records.only(is_near)


def positions(runner: Runner, records: Records) -> list[NDArray[Any]]:
    """Each record's x, then each one's y, in the guest's units."""
    table = records.table
    if table.tiles:
        return [records.given[axis] for axis in "xy"]
    if table.position:
        return [np.array(records.evaluate(runner, each), np.float64) for each in table.position]
    return [_column(runner, records, axis) for axis in "xy"]


def field_values(runner: Runner, records: Records, name: str) -> list[Any]:
    field, column = records.table.fields[name], _column(runner, records, name)
    if field.length and (field.pointer or field.value):
        return [_text_at(runner.machine, at, field.length, name) for at in column.tolist()]
    if field.type == "text":
        return [row.tobytes().partition(b"\0")[0].decode(errors="replace") for row in column]
    if field.type == "bytes":
        return [row.tobytes().hex() for row in column]
    with np.errstate(invalid="ignore"):
        values = (column != 0 if field.type == "bool" else column).tolist()
    return list(map(tuple, values) if field.length else values)


def _column(runner: Runner, records: Records, name: str) -> NDArray[Any]:
    field = records.table.fields[name]
    if not field.value:
        return records.stored[name]
    dtype = {"text": "<u8", "bool": "?"}.get(field.type) or FIELD_FORMATS[field.type]
    try:
        with np.errstate(over="ignore"):
            return np.array(records.evaluate(runner, field.value), dtype)
    except OverflowError:
        raise InputError(
            f"fields.{name}.value gives a number that the type {field.type} cannot hold."
        ) from None


def _text_at(machine: AnyGuest, address: int, most: int, name: str) -> str | None:
    """A page at a time, since what follows the text's end need not exist."""
    data = b""
    try:
        while address and len(data) < most and 0 not in data:
            at = address + len(data)
            data += machine.read(at, min(most - len(data), PAGE - at % PAGE))
        text = data.partition(b"\0")[0]
        machine.heap_blocks.check(address, min(len(text) + 1, most))
    except BadAddressError as error:
        raise InputError(f"fields.{name} has a wild pointer, {address:#x}. {error}") from None
    return text.decode(errors="replace") if address else None


def position_units(value: float, table: EntityTable) -> int:
    units = value * UNITS_PER_BLOCK // table.units
    if not math.isfinite(units) or abs(units) >= 1 << 62:
        raise InputError(f"an entity stands at {value}, which is not a position.")
    return int(units)
