"""The parts of Cube World's records that only a game server needs: `[layout.full_records]`."""

import struct
from collections.abc import Mapping
from typing import Any

ItemNames = Mapping[tuple[int, ...], str]
"""By type and sub-type."""

SPAWN_BYTES = 4336

_ITEM = struct.Struct("<BB2xIIBBBxh2x256sI")
_UPGRADE = struct.Struct("<3bBi")
_EQUIPMENT_AT, _EQUIPMENT_SLOTS = 288, 13
_MULTIPLIERS = ("health", "shooting_speed", "damage", "armour", "resistance")
_BEYOND_AN_ITEMS_OWN = ("modifier", "minus_modifier", "flags", "upgrades")


def static_object_details(record: bytes, names: ItemNames) -> dict[str, Any]:
    time_offset, word_56, user = struct.unpack_from("<II4xQ", record, 52)
    item = _item(record, 88, names)
    return {"time_offset": time_offset, "word_56": word_56, "user": user, "item": item}


def spawn_details(record: bytes, names: ItemNames) -> dict[str, Any]:
    number, flag, power_base = struct.unpack_from("<QB7xB", record, 72)
    slots = range(_EQUIPMENT_AT, _EQUIPMENT_AT + _EQUIPMENT_SLOTS * _ITEM.size, _ITEM.size)
    multipliers = struct.unpack_from("<5f", record, slots.stop)
    return {
        "id": number,
        "flag": flag,
        "power_base": power_base,
        "appearance": record[116:_EQUIPMENT_AT].hex(),
        "equipment": tuple(_item(record, at, names) for at in slots),
        "multipliers": dict(zip(_MULTIPLIERS, multipliers, strict=True)),
    }


def item_details(record: bytes, names: ItemNames) -> dict[str, Any]:
    item, (drop_time,) = _item(record, 0, names), struct.unpack_from("<I", record, 316)
    return {key: item[key] for key in _BEYOND_AN_ITEMS_OWN} | {"drop_time": drop_time}


def _item(record: bytes, at: int, names: ItemNames) -> dict[str, Any]:
    kind, sub_type, modifier, minus, rarity, material, flags, level, upgrades, count = (
        _ITEM.unpack_from(record, at)
    )
    return {
        "type": kind,
        "sub_type": sub_type,
        "type_name": names.get((kind, sub_type)),
        "modifier": modifier,
        "minus_modifier": minus,
        "rarity": rarity,
        "material": material,
        "flags": flags,
        "level": level,
        "upgrades": tuple(
            dict(zip(("x", "y", "z", "material", "level"), upgrade, strict=True))
            for upgrade in _UPGRADE.iter_unpack(upgrades[: count * _UPGRADE.size])
        ),
    }
