"""A line for each call that a guest makes to an import, with its arguments and result."""

import struct
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from tgen.emulator.cpu.architecture import CX, IP, SP, AnyRegisters
from tgen.emulator.cpu.values import CODES
from tgen.emulator.debug.symbols import is_code
from tgen.emulator.guest import Guest
from tgen.emulator.inspection.signatures import SIGNATURES, Signature
from tgen.emulator.machine import Machine
from tgen.emulator.memory.regions import BadAddressError
from tgen.emulator.process import Process
from tgen.emulator.shims import show
from tgen.emulator.windows.loader import PeModule
from tgen.emulator.windows.text import read_text

_CALL_THROUGH, _JUMP_THROUGH, _CALL = b"\xff\x15", b"\xff\x25", 0xE8
_LONGEST_STRING = 256


class _Call(NamedTuple):
    returns_to: int
    esp: int
    text: str
    signature: Signature


def signature_of(runtime: PeModule, name: str) -> Signature | None:
    """Its own, or else the one on which the other names for its code agree."""
    if name in SIGNATURES:
        return SIGNATURES[name]
    exports = runtime.image.exports
    aliases = (str(other) for other, offset in exports.items() if offset == exports[name])
    shared = {SIGNATURES[each] for each in aliases if each in SIGNATURES}
    return shared.pop() if len(shared) == 1 else None


def trace(machine: Guest[Process], write: Callable[[str], object]) -> Callable[[], None]:
    """Start tracing. Gives what writes the calls that a fault has cut off."""

    def host_call(text: str) -> None:
        if not text.startswith("tgen_"):  # the runtime's own business
            write(text)

    machine.watch_host_calls(host_call)
    return RuntimeTrace(machine, write).flush if isinstance(machine, Machine) else lambda: None


class RuntimeTrace:
    """The calls of tgen's C runtime under Unicorn. Make one after loading the binaries.

    A call is written when it returns, so it follows any that it made through a callback.
    """

    def __init__(self, machine: Machine, write: Callable[[str], object]) -> None:
        self._machine = machine
        self._write = write
        self._slots: dict[int, str] = {}
        self._bound: dict[int, dict[str, Signature]] = {}
        self._names: dict[tuple[int, int], str] = {}
        self._return_addresses: set[int] = set()
        self._under_way: list[_Call] = []
        for module in machine.process.modules[1:]:
            for each, address in module.bindings.items():
                name = str(each.symbol)
                if address in machine.runtime and (found := signature_of(machine.runtime, name)):
                    self._slots[module.base + each.offset] = name
                    self._bound.setdefault(address, {})[name] = found
        for address in self._bound:
            machine.watch(address, self._enter)

    def flush(self) -> None:
        while self._under_way:
            self._abandon()

    def _abandon(self) -> None:
        self._write(f"{self._under_way.pop().text} did not return")

    def _enter(self, registers: AnyRegisters) -> None:
        with suppress(BadAddressError):
            returns_to = self._machine.read_u32(registers[SP])
            # One runtime function may call another, or jump to it with the guest's return address.
            is_jump = self._under_way and self._under_way[-1][:2] == (returns_to, registers[SP])
            if is_jump or returns_to in self._machine.runtime:
                return
            if returns_to not in self._return_addresses:
                if not is_code(self._machine, returns_to):  # the host's call
                    return
                self._return_addresses.add(returns_to)
                self._machine.watch(returns_to, self._leave)
            name = self._name(registers[IP], returns_to)
            signature = self._bound[registers[IP]][name]
            text = f"{name}({self._arguments(signature, registers)})"
            self._under_way.append(_Call(returns_to, registers[SP], text, signature))

    def _leave(self, registers: AnyRegisters) -> None:
        while self._under_way:
            call = self._under_way[-1]
            if call.returns_to == registers[IP]:
                self._write(self._under_way.pop().text + self._result(call.signature, registers))
                return
            if call.esp >= registers[SP]:
                return
            self._abandon()  # a longjmp has passed over it

    def _name(self, target: int, returns_to: int) -> str:
        """`malloc` and `new` are the same code, so the slot that the call used tells them apart."""
        if (target, returns_to) not in self._names:
            call, slot = self._machine.read(returns_to - 6, 6), 0
            if call[:2] == _CALL_THROUGH:
                slot = int.from_bytes(call[2:], "little")
            elif call[1] == _CALL:
                with suppress(BadAddressError):
                    thunk = self._machine.read(returns_to + struct.unpack("<i", call[2:])[0], 6)
                    slot = int.from_bytes(thunk[2:], "little") if thunk[:2] == _JUMP_THROUGH else 0
            name, bound = self._slots.get(slot, ""), self._bound[target]
            self._names[target, returns_to] = name if name in bound else min(bound, key=len)
        return self._names[target, returns_to]

    def _arguments(self, signature: Signature, registers: AnyRegisters) -> str:
        at, shown = registers[SP] + 4, []
        for index, (name, kind) in enumerate(signature.parameters):
            code = CODES.get(kind, "<I")
            if signature.place == "sse":
                value = struct.unpack_from(code, self._machine.float_registers()[0][index])[0]
            elif signature.place == "x87":
                value = self._machine.float_registers()[1][len(signature.parameters) - 1 - index]
            elif name == "this":
                value = registers[CX]
            else:
                value = struct.unpack(code, self._machine.read(at, struct.calcsize(code)))[0]
                at += struct.calcsize(code)
            shown.append(f"{name}={self._show(kind, value)}")
        return ", ".join(shown)

    def _result(self, signature: Signature, registers: AnyRegisters) -> str:
        kind = signature.returns
        if kind == "void":
            return ""
        if kind not in ("f32", "f64"):
            value = self._machine.abi.integer_result(kind if kind in CODES else "u32", registers)
            return f" = {self._show(kind, value)}"
        sse, x87 = self._machine.float_registers()
        in_sse = signature.place == "sse"
        return f" = {struct.unpack_from(CODES[kind], sse[0])[0] if in_sse else x87[0]}"

    def _show(self, kind: str, value: int) -> str:
        if not kind.endswith("string"):
            return show(kind, value)
        try:
            text = read_text(self._machine, value, _LONGEST_STRING, wide=kind != "string")
        except BadAddressError:
            return show("pointer", value)
        return show("string", text.encode("latin-1"))
