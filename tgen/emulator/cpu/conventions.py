"""Calling conventions: where a call's arguments and its result go."""

import numbers
import operator
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tgen.emulator.cpu.architecture import AX, DX, SP, X86, X86_64, AnyRegisters, Architecture
from tgen.emulator.cpu.values import CODES, Argument, Float32, Int64, to_single
from tgen.errors import InputError

Convention = Literal["cdecl", "stdcall", "thiscall", "fastcall", "sysv", "win64"]
Kind = Literal["word", "i64", "f32", "f64"]
"""How an argument is passed. A word is an integer as wide as a pointer."""


class Rules(NamedTuple):
    integers: tuple[str, ...] = ()
    """The registers of the first words."""
    floats: int = 0
    """How many go in XMM registers."""
    by_position: bool = False
    """The nth argument takes the nth register of its sort, and has room on the stack as well."""
    callee_pops: bool = False


class Frame(NamedTuple):
    """A call's arguments, in their places."""

    registers: Mapping[str, int]
    stack: bytes
    popped: int | None
    """How many bytes of `stack` the callee removes; None where any number will do."""
    xmm: Mapping[int, bytes]
    """The low bytes of XMM registers, by number."""


@dataclass(frozen=True)
class Abi:
    """What each convention's name means to one platform's compilers."""

    architecture: Architecture
    conventions: Mapping[Convention, Rules]
    floats_in: Literal["st0", "xmm0"]
    """Where a floating-point result is left."""
    wide_text: str = "utf-16-le"
    alignment: int = 8
    """The most that a field of a struct gets."""

    def rules(self, convention: Convention) -> Rules:
        if convention not in self.conventions:
            known = ", ".join(self.conventions)
            raise InputError(f"Unknown calling convention {convention!r}. Use one of: {known}.")
        return self.conventions[convention]

    def size_of(self, kind: Kind) -> int:
        return self.architecture.pointer_size if kind == "word" else int(kind[1:]) // 8

    def places(self, convention: Convention, kinds: Sequence[Kind]) -> tuple[list[str | int], int]:
        """Each argument's register or offset on the stack, and the bytes that the stack needs."""
        rules, word = self.rules(convention), self.architecture.pointer_size
        integers, floats = list(rules.integers), list(self.architecture.xmm[: rules.floats])
        places, size = list[str | int](), word * len(integers) * rules.by_position
        for kind in kinds:
            free, other = (floats, integers) if kind[0] == "f" else (integers, floats)
            if free and self.size_of(kind) <= word:
                places.append(free.pop(0))
                del other[: rules.by_position]
            else:
                places.append(size)
                size += max(self.size_of(kind), word)
        return places, size

    def frame(
        self,
        convention: Convention,
        this: int | None,
        arguments: Sequence[Argument],
        named: Mapping[str, Argument] | None = None,
    ) -> Frame:
        """`named` has the arguments that go in a register of the caller's choice."""
        rules, architecture = self.rules(convention), self.architecture
        if convention == "thiscall" and this is None:
            raise InputError("A thiscall needs `this`.")
        if convention == "cdecl" and this is not None:
            return self.frame("thiscall", this, arguments, named)
        values = [*arguments] if this is None else [this, *arguments]
        places, size = self.places(convention, [*map(kind_of, values)])
        stack, filled = bytearray(size), dict[str, bytes]()
        for place, data in zip(places, map(self.pack, values), strict=True):
            if isinstance(place, int):
                stack[place : place + len(data)] = data
            else:
                filled[place] = data
        for name, value in (named or {}).items():
            self.check_argument_register(name, kind_of(value), convention, places)
            filled[name] = self.pack(value)
        xmm = {int(name[3:]): filled.pop(name) for name in [*filled] if name.startswith("xmm")}
        # What a function such as printf needs in order to find its floats.
        if rules.by_position:
            filled = {name: xmm[n] for n, name in enumerate(rules.integers) if n in xmm} | filled
        elif rules.floats:
            filled.setdefault(architecture.general[AX], bytes([len(xmm)]))
        general = {name: int.from_bytes(data, "little") for name, data in filled.items()}
        return Frame(general, bytes(stack), size * rules.callee_pops, xmm)

    def pack(self, argument: Argument) -> bytes:
        match argument:
            case Int64(value):
                return _pack_integer(value, 64)
            case Float32(value):
                return struct.pack("<f", to_single(value))
            case float():
                return struct.pack("<d", argument)
        return _pack_integer(argument, self.architecture.bits)

    def code(self, type_name: str) -> str:
        """As `struct` has it."""
        return CODES[self.architecture.pointer_type if type_name == "ptr" else type_name]

    def integer_result(self, type_name: str, registers: AnyRegisters) -> int:
        if type_name == "void":
            return 0
        data = b"".join(self.architecture.pack_pointer(registers[each]) for each in (AX, DX))
        result: int = struct.unpack_from(self.code(type_name), data)[0]
        return result

    def check_callable(self, address: int) -> None:
        if not isinstance(address, numbers.Integral) or address != self.architecture.wrap(address):
            raise InputError(
                f"Cannot call {address!r}: it is not a {self.architecture.bits}-bit address. "
                "Get one from module.export(name) or module.address(n)."
            )

    def check_register(self, name: str) -> None:
        general, xmm = self.architecture.general, self.architecture.xmm
        usable = general[:SP] + general[SP + 1 :]
        if name not in usable + xmm:
            raise InputError(
                f"{str(name)[:40]!r} is no register that a call can use. "
                f"Give one of {', '.join(usable)}, or xmm0 to {xmm[-1]}."
            )

    def check_argument_register(
        self, name: str, kind: Kind, convention: Convention, taken: Sequence[str | int]
    ) -> None:
        self.check_register(name)
        if name in taken:
            raise InputError(
                f"{convention} already passes an argument in {name}. Give it only once."
            )
        if self.size_of(kind) > self.architecture.pointer_size and not name.startswith("xmm"):
            raise InputError(f"{name} holds 32 bits. Give each half a register of its own.")

    def check_result_register(self, name: str, returns: str) -> None:
        self.check_register(name)
        room = 16 if name.startswith("xmm") else self.architecture.pointer_size
        if returns == "void" or (returns.endswith("64") and room < 8):
            raise InputError(f"{name} cannot hold a result of type {returns}. Change one of them.")


def kind_of(argument: Argument) -> Kind:
    kinds: dict[type, Kind] = {Int64: "i64", Float32: "f32"}
    return "f64" if isinstance(argument, float) else kinds.get(type(argument), "word")


def _pack_integer(value: int, bits: int) -> bytes:
    try:
        value = operator.index(value)
    except TypeError:
        raise InputError(
            f"Cannot pass a {type(value).__name__} to the guest. Pass an int, a float, Int64 or "
            "Float32; for text or data, write it to memory from alloc() and pass the address."
        ) from None
    if not -(1 << bits - 1) <= value < 1 << bits:
        remedy = " Pass it as a 64-bit integer." if bits == 32 else ""
        raise InputError(f"The argument {value} does not fit in {bits} bits.{remedy}")
    return (value % (1 << bits)).to_bytes(bits // 8, "little")


_OF_32_BITS: dict[Convention, Rules] = {
    "cdecl": Rules(),
    "stdcall": Rules(callee_pops=True),
    "thiscall": Rules(("ecx",), callee_pops=True),
    "fastcall": Rules(("ecx", "edx"), callee_pops=True),
}
_OF_64_BITS: dict[Convention, Rules] = {
    "sysv": Rules(("rdi", "rsi", "rdx", "rcx", "r8", "r9"), floats=8),
    "win64": Rules(("rcx", "rdx", "r8", "r9"), floats=4, by_position=True),
}
WINDOWS_32 = Abi(X86, _OF_32_BITS, "st0")
LINUX_32 = Abi(X86, _OF_32_BITS | {"thiscall": Rules()}, "st0", "utf-32-le", 4)
# As 64-bit compilers do, these take each of the older names for the platform's own convention.
WINDOWS_64 = Abi(X86_64, dict.fromkeys(_OF_32_BITS, _OF_64_BITS["win64"]) | _OF_64_BITS, "xmm0")
LINUX_64 = Abi(
    X86_64, dict.fromkeys(_OF_32_BITS, _OF_64_BITS["sysv"]) | _OF_64_BITS, "xmm0", "utf-32-le"
)
