"""Host shims: typed Python functions that the guest calls as imports.

    @shim("MulDiv", convention="stdcall")
    def mul_div(machine: Machine, a: int, b: int, c: int) -> int: ...

The annotations say how to decode each argument: `int` (signed), `U32`, `Pointer`, `I64`, `U64`,
`F32`, `float` (a double) or `bytes` (a C string). A thiscall's first argument is `this`.
"""

import inspect
import numbers
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import numpy as np

from tgen.emulator.cpu.conventions import Convention, Kind
from tgen.emulator.cpu.values import check_choice
from tgen.emulator.memory.regions import PAGE, BadAddressError
from tgen.emulator.view import MachineView
from tgen.errors import InputError

U32 = Annotated[int, "u32"]
Pointer = Annotated[int, "pointer"]
Text = Annotated[int, "text"]
"""A pointer, which reports show as text: wide if an argument `wide` or `NAME_wide` is set."""
WideText = Annotated[int, "wide text"]
I64 = Annotated[int, "i64"]
U64 = Annotated[int, "u64"]
F32 = Annotated[float, "f32"]

_KINDS: dict[object, str] = {int: "i32", bool: "i32", float: "f64", bytes: "string"}
_KINDS |= {U32: "u32", Pointer: "pointer", I64: "i64", U64: "u64", F32: "f32"}
# Under `from __future__ import annotations`, an annotation is its name.
_KINDS |= {"int": "i32", "bool": "i32", "float": "f64", "bytes": "string"}
_KINDS |= {"U32": "u32", "Pointer": "pointer", "I64": "i64", "U64": "u64", "F32": "f32"}
_KINDS |= {Text: "text", WideText: "wide text"}
_TEXTS = ("text", "wide text")
_LONGEST_SHOWN = 60
_PASSED_AS: dict[str, Kind] = {"i64": "i64", "u64": "i64", "f32": "f32", "f64": "f64"}
_MARK = "_tgen_shim"

Function = TypeVar("Function", bound=Callable[..., Any])


def shim(*names: str, convention: Convention = "cdecl") -> Callable[[Function], Function]:
    """Mark a function or method as the import `names`; an ordinal is written "ws2_32#115"."""
    check_choice("calling convention", convention, Convention)
    if not all(isinstance(name, str) for name in names):
        raise InputError('Write @shim() with its brackets, or @shim("name").')

    def mark(function: Function) -> Function:
        setattr(function, _MARK, (names or (function.__name__,), convention))
        return function

    return mark


@dataclass(frozen=True)
class Shim:
    """A marked function, with its signature read."""

    function: Callable[..., Any]
    names: tuple[str, ...]
    convention: Convention
    parameters: tuple[tuple[str, str], ...]
    """Each one's name and kind."""
    returns: str

    @classmethod
    def of(cls, function: "Callable[..., Any] | Shim") -> "Shim":
        if isinstance(function, Shim):
            return function
        if not is_shim(function):
            raise InputError(f"{function!r} is not a shim. Decorate it with @shim(...).")
        names, convention = getattr(function, _MARK)
        signature = inspect.signature(function)
        parameters = tuple(
            (parameter.name, _kind(function, parameter.annotation))
            for parameter in _after_the_machine(names[0], signature)
        )
        result = signature.return_annotation
        is_void = result in (None, "None") or str(result).endswith(("NoReturn", "Never"))
        returns = "void" if is_void else _kind(function, result)
        if returns == "string":
            raise InputError(f"The shim {names[0]} returns bytes. Return a Pointer to them.")
        return cls(function, names, convention, parameters, returns)

    def decode(
        self, machine: MachineView, held: Callable[[str], bytes], stack_at: int
    ) -> tuple[list[Any], int]:
        """The arguments, and the bytes that it pops. `held` gives a register's bytes."""
        abi, kinds = machine.abi, [kind for _, kind in self.parameters]
        places, size = abi.places(self.convention, [_PASSED_AS.get(k, "word") for k in kinds])
        stack, values = machine.read(stack_at, size), []
        for kind, place in zip(kinds, places, strict=True):
            data = stack[place:] if isinstance(place, int) else held(place)
            code = abi.code("ptr" if kind in ("pointer", "string", *_TEXTS) else kind)
            (value,) = struct.unpack_from(code, data)
            values.append(machine.read_string(value) if kind == "string" else value)
        return values, size * abi.rules(self.convention).callee_pops

    def check_result(self, result: object) -> None:
        wanted = numbers.Real if self.returns in ("f32", "f64") else numbers.Integral
        if self.returns != "void" and not isinstance(result, wanted | np.bool_):
            raise InputError(
                f"The shim {self.names[0]} returned {result!r}, which its annotation rules out."
            )

    def describe(self, machine: MachineView, values: list[Any]) -> str:
        """The call as text, for traces and fault reports."""
        arguments = list(zip(self.parameters, values, strict=True))
        given, shown = {name: value for (name, _), value in arguments}, []
        for (name, kind), value in arguments:
            if kind in _TEXTS:
                is_wide = kind == "wide text" or given.get(f"{name}_wide", given.get("wide"))
                shown.append(f"{name}={_text_at(machine, value, wide=bool(is_wide))}")
            else:
                shown.append(f"{name}={show(kind, value)}")
        return f"{self.names[0]}({', '.join(shown)})"


def show(kind: str, value: Any) -> str:
    if kind == "string":
        return _quoted(value.decode("latin-1"))
    return f"{value:#x}" if kind == "pointer" else repr(value)


def _quoted(text: str) -> str:
    return ascii(text[:_LONGEST_SHOWN]) + "..." * (len(text) > _LONGEST_SHOWN)


def _text_at(machine: MachineView, address: int, *, wide: bool) -> str:
    """Or the number, for a null pointer, an ordinal or a bad address."""
    for size in (2 * _LONGEST_SHOWN + 2, PAGE - address % PAGE):
        with suppress(BadAddressError):
            text = machine.read(address, size).decode("utf-16-le" if wide else "latin-1", "replace")
            return _quoted(text.partition("\0")[0])
    return show("pointer", address)


def is_shim(value: object) -> bool:
    return hasattr(value, _MARK)


def shims_in(source: object) -> Iterator[Shim]:
    """`source` itself if it is a shim, else the shims among its attributes."""
    if isinstance(source, Shim) or (is_shim(source) and callable(source)):
        yield Shim.of(source)
        return
    names = [n for n in dir(source) if is_shim(inspect.getattr_static(source, n, None))]
    if not names:
        raise InputError(f"{source!r} holds no shims. Decorate its functions with @shim(...).")
    for name in names:
        yield Shim.of(getattr(source, name))


def _after_the_machine(name: str, signature: inspect.Signature) -> list[inspect.Parameter]:
    parameters = list(signature.parameters.values())
    if not parameters or parameters[0].annotation in _KINDS:
        raise InputError(f"The shim {name} must take the machine as its first argument.")
    if any(each.kind > each.POSITIONAL_OR_KEYWORD for each in parameters):
        raise InputError(f"The shim {name} must list its arguments one by one, with no `*`.")
    return parameters[1:]


def _kind(function: Callable[..., Any], annotation: object) -> str:
    if annotation not in _KINDS:
        raise InputError(
            f"The shim {function.__name__} must annotate its result and each argument after the "
            "machine as int, U32, Pointer, I64, U64, F32, float or bytes."
        )
    return _KINDS[annotation]
