"""A worker's answers as bytes: a JSON tree, then the blobs that it refers to.

A guest that broke out of its engine could write anything here, and a pickle would let it call any
function in the parent. This format has only data. Reading it imports nothing, and calls no
constructor of tgen's: an object is made empty and given its fields.
"""

import builtins
import dataclasses
import json
import struct
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import datetime
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from pydantic import BaseModel

from tgen.errors import TgenError, WorkerError

ERRORS = (TgenError, OSError, MemoryError)
"""Those that a worker passes on as they are."""

_TREE_LENGTH = struct.Struct("<Q")
_PLAIN = (type(None), bool, int, float, str)
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


class UnreadableAnswerError(Exception):
    pass


def encode(value: object) -> bytes:
    writer = _Writer()
    tree = json.dumps(writer.node(value), separators=(",", ":")).encode()
    return b"".join([_TREE_LENGTH.pack(len(tree)), tree, *writer.blobs])


def decode(answer: bytes) -> Any:
    try:
        end = _TREE_LENGTH.size + _TREE_LENGTH.unpack_from(answer)[0]
        return _Reader(memoryview(answer)[end:]).value(json.loads(answer[_TREE_LENGTH.size : end]))
    except Exception as error:  # The bytes may be anything.
        raise UnreadableAnswerError(ascii(error)[:200]) from error


class _Writer:
    """A node is a plain value, or a list that starts with the name of its kind."""

    def __init__(self) -> None:
        self.blobs: list[bytes] = []
        self._size = 0

    def node(self, value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind in _COLLECTIONS.values():
            return [kind.__name__, *map(self.node, value)]
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            name = "array" if isinstance(value, np.ndarray) else "scalar"
            form = self.node(dtype_to_descr(value.dtype))
            return [name, form, value.shape, self._blob(value.tobytes())]
        if isinstance(value, bytes | bytearray):
            return ["bytes", self._blob(bytes(value))]
        if isinstance(value, Mapping):
            pairs = ([self.node(key), self.node(each)] for key, each in value.items())
            return ["counter" if kind is Counter else "dict", *pairs]
        if isinstance(value, datetime):
            return ["datetime", value.isoformat()]
        if isinstance(value, Path):
            return ["path", str(value)]
        if isinstance(value, ERRORS):
            # The parent may not have loaded the class itself.
            names = [_name(each) for each in kind.__mro__ if issubclass(each, ERRORS)]
            return ["error", names, self.node(value.__reduce__()[1]), self.node(vars(value))]
        if _is_ours(kind.__module__) and (state := _state(value)) is not None:
            return ["object", _name(kind), self.node(state)]
        raise WorkerError(
            f"A worker cannot answer with a {kind.__qualname__}. Return numbers, text, bytes, "
            "NumPy arrays or tgen's own values, alone or in lists, tuples, sets and dicts."
        )

    def _blob(self, data: bytes) -> tuple[int, int]:
        self.blobs.append(data)
        self._size += len(data)
        return self._size - len(data), self._size


def _state(value: Any) -> object:
    if isinstance(value, Enum):
        return [value.value]
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value))
        held = getattr(value, "__dict__", None)  # A field that is not there is worked out on use.
        return {name: getattr(value, name) for name in names if held is None or name in held}
    return None


class _Reader:
    def __init__(self, blobs: memoryview) -> None:
        self._blobs = blobs

    def value(self, node: Any) -> Any:
        if type(node) in _PLAIN:
            return node
        match node:
            case [kind, *items] if kind in _COLLECTIONS:
                return _COLLECTIONS[kind](map(self.value, items))
            case ["bytes", [start, end]]:
                return bytes(self._blobs[start:end])
            case ["dict" | "counter" as kind, *pairs]:
                mapping = {self.value(key): self.value(each) for key, each in pairs}
                return Counter(mapping) if kind == "counter" else mapping
            case ["array" | "scalar" as kind, form, shape, [start, end]]:
                # frombuffer refuses a type that holds objects, whose bytes would be pointers.
                dtype = descr_to_dtype(self.value(form))
                array = np.frombuffer(bytearray(self._blobs[start:end]), dtype).reshape(shape)
                return array if kind == "array" else array[()]
            case ["datetime", text]:
                return datetime.fromisoformat(text)
            case ["path", text]:
                return Path(text)
            case ["error", names, arguments, attributes]:
                return _error(names, self.value(arguments), self.value(attributes))
            case ["object", [module, name], state] if _is_ours(module):
                return _object(_class(module, name), self.value(state))
        raise ValueError("an unknown kind of node")


def _error(names: list[list[str]], arguments: tuple[Any, ...], attributes: dict[str, Any]) -> Any:
    kind = next(filter(None, (_class(*name) for name in names)))
    if not issubclass(kind, ERRORS):
        raise TypeError(f"{kind} is no error that a worker passes on")
    make: Callable[..., BaseException] = kind
    error = make(*arguments) if kind.__module__ == "builtins" else kind.__new__(kind, *arguments)
    if isinstance(error, ImportError) and arguments:
        error.msg = arguments[0]
    vars(error).update(attributes)
    return error


def _object(kind: Any, state: Any) -> Any:
    if issubclass(kind, Enum):
        return next(member for member in kind if [member.value] == state)
    if issubclass(kind, tuple) and len(state) == len(kind._fields):
        return tuple.__new__(kind, state)
    if issubclass(kind, BaseModel):
        return kind.model_construct(**state)
    fields, made = dataclasses.fields(kind), object.__new__(kind)
    for field in fields:
        if field.name in state:
            object.__setattr__(made, field.name, state[field.name])
    return made


def _name(kind: type) -> tuple[str, str]:
    return kind.__module__, kind.__qualname__


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "tgen"


def _class(module: str, name: str) -> Any:
    """A class that Python or a loaded module of tgen defines, and not one that it only imports."""
    home = sys.modules.get(module) if _is_ours(module) else builtins
    found = vars(home).get(name) if home else None
    return found if isinstance(found, type) and _name(found) == (module, name) else None
