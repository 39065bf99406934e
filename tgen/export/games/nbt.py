"""Writing NBT, the binary format of Minecraft's saved data.

A value's Python type chooses its NBT tag:

    dict: Compound      list: List      str: String      bool: Byte      int: Int
    np.int8: Byte       np.int16: Short      np.int64: Long      np.float32: Float
    an array of int32 or int64: Int_Array or Long_Array
"""

import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

BYTE_ARRAY = 7
END = b"\0"

_STRING, _LIST, _COMPOUND, _INT_ARRAY, _LONG_ARRAY = range(8, 13)
_NUMBERS = {
    bool: (1, ">b"),
    np.int8: (1, ">b"),
    np.int16: (2, ">h"),
    int: (3, ">i"),
    np.int64: (4, ">q"),
    np.float32: (5, ">f"),
}
_ARRAYS = {4: _INT_ARRAY, 8: _LONG_ARRAY}


class Compound(bytes):
    """A compound that is already packed, so that a part which recurs is packed once."""

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Compound":
        return cls(members(values) + END)


def document(values: Mapping[str, Any]) -> bytes:
    return opening("") + members(values) + END


def opening(name: str, tag: int = _COMPOUND) -> bytes:
    """The tag and the name that stand before a value's payload."""
    return bytes([tag]) + _text(name)


def members(values: Mapping[str, Any]) -> bytes:
    parts = []
    for name, value in values.items():
        tag, payload = _tagged(value)
        parts += [opening(name, tag), payload]
    return b"".join(parts)


def _tagged(value: Any) -> tuple[int, bytes]:
    if isinstance(value, Compound):
        return _COMPOUND, value
    if isinstance(value, dict):
        return _COMPOUND, members(value) + END
    if isinstance(value, str):
        return _STRING, _text(value)
    if isinstance(value, list):
        items = list(map(_tagged, value))
        head = struct.pack(">bi", items[0][0] if items else 0, len(items))
        return _LIST, head + b"".join(payload for _, payload in items)
    if isinstance(value, np.ndarray):
        numbers = value.astype(value.dtype.newbyteorder(">")).tobytes()
        return _ARRAYS[value.itemsize], struct.pack(">i", len(value)) + numbers
    tag, layout = _NUMBERS[type(value)]
    return tag, struct.pack(layout, value)


def _text(text: str) -> bytes:
    """Java's modified UTF-8, which encodes each half of a surrogate pair on its own."""
    if not text.isascii():
        text = "".join(map(chr, np.frombuffer(text.encode("utf-16-le", "replace"), "<u2")))
    data = text.encode("utf-8", "surrogatepass")
    return struct.pack(">H", len(data)) + data
