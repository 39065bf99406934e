"""The `cubeworld-zone` layout. No pointer or count that the guest gives is trusted."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.cubeworld import zone_records
from tgen.cubeworld.columns import Packer, read_columns
from tgen.cubeworld.entities import Item, Spawn, StaticObject
from tgen.cubeworld.schema import ZoneLayout
from tgen.emulator.faults import bad_result
from tgen.emulator.gather import gather
from tgen.emulator.guest import AnyGuest
from tgen.emulator.shim_sets.msvc_strings import read_map, read_name_map
from tgen.profile.expressions.tree import Scope
from tgen.profile.shapes import used_bytes
from tgen.terrain.chunk import Chunk
from tgen.terrain.entities import Fields
from tgen.terrain.layers import Layer


def _record(size: int, /, **fields: tuple[str, int]) -> np.dtype[np.void]:
    """A C struct of `size` bytes, from each field's type and offset."""
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype({"names": [*fields], "formats": formats, "offsets": offsets, "itemsize": size})


# A vector is read as its begin and end pointers.
_ZONE = _record(
    200, static_objects=("2<u4", 12), spawns=("2<u4", 24), items=("2<u4", 48), columns=("<u4", 168)
)
_STATIC_OBJECT = _record(
    392,
    type=("<u4", 0),
    position=("3<i8", 8),
    orientation=("<u4", 32),
    size=("3<f4", 36),
    closed=("?", 48),
)
_SPAWN = _record(
    88,  # of 4,336: only the name lies further on
    position=("3<i8", 16),
    hostility=("u1", 40),
    type=("<u4", 44),
    character_class=("u1", 48),
    specialisation=("u1", 49),
    level=("<u4", 52),
    yaw=("<f4", 84),
)
_SPAWN_NAME_OFFSET, _SPAWN_NAME_BYTES = 4300, 16
_SPAWN_USED = _SPAWN_NAME_OFFSET + _SPAWN_NAME_BYTES
_ITEM = _record(
    328,
    type=("u1", 0),
    sub_type=("u1", 1),
    rarity=("u1", 12),
    material=("u1", 13),
    level=("<i2", 16),
    position=("3<i8", 280),
    rotation=("<f4", 304),
    scale=("<f4", 308),
)
_POINTER = np.dtype("<u4")


class ZoneReader:
    """Make it before the boot, and call `booted` when the game has loaded its things' names."""

    def __init__(self, layout: ZoneLayout, machine: AnyGuest) -> None:
        self._layout, self._machine = layout, machine
        self._packer = Packer(machine) if machine.process.has_block_headers else None

    def booted(self, scope: Scope) -> None:
        layout, machine = self._layout, self._machine
        self._type_names = [
            read_name_map(machine, at.word(scope)) if at else {}
            for at in (layout.creature_names, layout.object_names)
        ]
        self._item_names: zone_records.ItemNames = {}
        if layout.full_records and (at := layout.full_records.item_names):
            self._item_names = read_map(machine, at.word(scope), key_words=2)

    def read(self, address: int, x: int, y: int, layers: Mapping[str, Layer]) -> Chunk:
        layout, (creatures, objects) = self._layout, self._type_names
        full = (self._item_names, layout.full_records.id_offset) if layout.full_records else None
        zone = read_zone(self._machine, creatures, objects, address, x, y, full, self._packer)
        if layers or layout.sea != zone.sea_level:
            return replace(zone, layers=layers, sea_level=layout.sea)
        return zone


def read_zone(
    machine: AnyGuest,
    creature_names: Mapping[int, str],
    object_names: Mapping[int, str],
    address: int,
    x: int,
    y: int,
    full_records: tuple[zone_records.ItemNames, int] | None = None,
    packer: Packer | None = None,
) -> Chunk:
    """`full_records`, the names of items and the offset of ids, asks for whole records."""
    (zone,) = _read(machine, address, _ZONE, 1)
    bottom, count, blocks = read_columns(machine, int(zone["columns"]), packer)
    objects = _read_vector(machine, zone, "static_objects", _STATIC_OBJECT)
    spawns = _read_vector(machine, zone, "spawns", _POINTER)
    items = _read_vector(machine, zone, "items", _ITEM)
    chunk = Chunk(
        x=x,
        y=y,
        bottom=bottom,
        count=count,
        blocks=blocks,
        static_objects=tuple(
            StaticObject(**fields, type_name=object_names.get(fields["type"]))
            for fields in _rows(objects)
        ),
        spawns=_read_spawns(machine, spawns, creature_names),
        items=tuple(Item(**fields) for fields in _rows(items)),
    )
    if full_records is None:
        return chunk
    whole = _whole_spawns(machine, spawns)
    return _with_full_records(chunk, objects, whole, items, *full_records)


def _with_full_records(
    chunk: Chunk,
    objects: NDArray[np.void],
    spawns: NDArray[np.uint32],
    items: NDArray[np.void],
    names: zone_records.ItemNames,
    id_offset: int,
) -> Chunk:
    def details(records: NDArray[Any], read: Callable[..., Fields]) -> list[Fields]:
        # As plain bytes, since copying a record would drop what lies between its named fields.
        rows = records.view(np.uint8).reshape(len(records), -1) if len(records) else ()
        return [read(row.tobytes(), names) for row in rows]

    of_objects = details(objects, zone_records.static_object_details)
    of_spawns = details(spawns, zone_records.spawn_details)
    of_spawns = [{**each, "id": (each["id"] + id_offset) % 2**64} for each in of_spawns]
    of_items = details(items, zone_records.item_details)
    return replace(
        chunk,
        static_objects=tuple(
            replace(each, details=more)
            for each, more in zip(chunk.static_objects, of_objects, strict=True)
        ),
        spawns=tuple(
            replace(each, details=more) for each, more in zip(chunk.spawns, of_spawns, strict=True)
        ),
        items=tuple(
            replace(each, details=more, type_name=names.get((each.type, each.sub_type)))
            for each, more in zip(chunk.items, of_items, strict=True)
        ),
    )


def _whole_spawns(machine: AnyGuest, pointers: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """[spawn, word]."""
    words, most = zone_records.SPAWN_BYTES // 4, limits.ENTITY_BYTES // zone_records.SPAWN_BYTES
    if len(pointers) > most:
        raise bad_result(f"the zone has {len(pointers):,} spawns, and only {most:,} fit in full.")
    data = gather(
        machine, pointers.astype(np.int64), np.full(len(pointers), words), used=_SPAWN_USED
    )
    return data.reshape(-1, words)


def _read(machine: AnyGuest, address: int, record: np.dtype[Any], count: int) -> NDArray[Any]:
    if not count:
        return np.empty(0, record)
    records = machine.read_array(address, count * record.itemsize).view(record)
    machine.heap_blocks.check(address, (count - 1) * record.itemsize + used_bytes(record))
    return records


def _read_vector(machine: AnyGuest, zone: np.void, key: str, record: np.dtype[Any]) -> NDArray[Any]:
    begin, end = zone[key].tolist()
    count, rest = divmod(end - begin, record.itemsize)
    if rest or not 0 <= count <= limits.CHUNK_ENTITIES:
        raise bad_result(
            f"the zone's {key.replace('_', ' ')} run from {begin:#x} to {end:#x}, which is not "
            f"0 to {limits.CHUNK_ENTITIES:,} entries of {record.itemsize} bytes."
        )
    return _read(machine, begin, record, count)


def _read_spawns(
    machine: AnyGuest, pointers: NDArray[np.uint32], type_names: Mapping[int, str]
) -> tuple[Spawn, ...]:
    addresses, each = pointers.astype(np.int64), np.ones(len(pointers), np.int64)
    heads = gather(machine, addresses, each * _SPAWN.itemsize // 4, used=_SPAWN_USED).view(_SPAWN)
    names = gather(machine, addresses + _SPAWN_NAME_OFFSET, each * _SPAWN_NAME_BYTES // 4, used=0)
    return tuple(
        Spawn(
            **fields,
            name=name.partition(b"\0")[0].decode("latin-1"),
            type_name=type_names.get(fields["type"]),
        )
        for fields, name in zip(
            _rows(heads), names.view(f"S{_SPAWN_NAME_BYTES}").tolist(), strict=True
        )
    )


def _rows(records: NDArray[np.void]) -> list[dict[str, Any]]:
    """Each record as plain Python values, by field name."""
    names = records.dtype.names or ()
    with np.errstate(invalid="ignore"):
        fields = [records[name].tolist() for name in names]
    return [
        {n: tuple(v) if isinstance(v, list) else v for n, v in zip(names, row, strict=True)}
        for row in zip(*fields, strict=True)
    ]
