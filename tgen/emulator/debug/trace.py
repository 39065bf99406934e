"""A line for each call that a guest makes to an import, with its arguments and result."""

import struct
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Protocol

from tgen.emulator.abi import CODES, integer_result
from tgen.emulator.debug.signatures import SIGNATURES, Signature
from tgen.emulator.debug.symbols import is_code
from tgen.emulator.engines.protocol import Registers
from tgen.emulator.loader import Module
from tgen.emulator.memory import BadAddressError
from tgen.emulator.shims import show
from tgen.emulator.text import read_text
from tgen.emulator.view import MachineView

_CALL_THROUGH, _JUMP_THROUGH, _CALL = b"\xff\x15", b"\xff\x25", 0xE8
_LONGEST_STRING = 256


class Watchable(MachineView, Protocol):
    def watch(self, address: int, callback: Callable[[Registers], None]) -> None: ...
    def watch_host_calls(self, callback: Callable[[str], None]) -> None: ...
    def float_registers(self) -> tuple[list[bytes], list[float]]: ...


class _Call(NamedTuple):
    returns_to: int
    esp: int
    text: str
    signature: Signature


def signature_of(runtime: Module, name: str) -> Signature | None:
    """Its own, or else the one on which the other names for its code agree."""
    if name in SIGNATURES:
        return SIGNATURES[name]
    exports = runtime.image.exports
    aliases = (str(other) for other, offset in exports.items() if offset == exports[name])
    shared = {SIGNATURES[each] for each in aliases if each in SIGNATURES}
    return shared.pop() if len(shared) == 1 else None


class Trace:
    """Make one after loading the binaries. It sees what runs under Unicorn.

    A call is written when it returns, so it follows any that it made through a callback.
    """

    def __init__(self, machine: Watchable, write: Callable[[str], object]) -> None:
        self._machine = machine
        self._write = write
        self._slots: dict[int, str] = {}
        self._bound: dict[int, dict[str, Signature]] = {}
        self._names: dict[tuple[int, int], str] = {}
        self._return_addresses: set[int] = set()
        self._under_way: list[_Call] = []
        for module in machine.modules[1:]:
            for each, address in module.bindings.items():
                name = str(each.symbol)
                if address in machine.runtime and (found := signature_of(machine.runtime, name)):
                    self._slots[module.base + each.offset] = name
                    self._bound.setdefault(address, {})[name] = found
        for address in self._bound:
            machine.watch(address, self._enter)
        machine.watch_host_calls(self._host_call)

    def flush(self) -> None:
        """Write the calls that a fault has cut off."""
        while self._under_way:
            self._abandon()

    def _abandon(self) -> None:
        self._write(f"{self._under_way.pop().text} did not return")

    def _host_call(self, text: str) -> None:
        if not text.startswith("tgen_"):  # the runtime's own business
            self._write(text)

    def _enter(self, registers: Registers) -> None:
        with suppress(BadAddressError):
            returns_to = self._machine.read_u32(registers.esp)
            # One runtime function may call another, or jump to it with the guest's return address.
            is_jump = self._under_way and self._under_way[-1][:2] == (returns_to, registers.esp)
            if is_jump or returns_to in self._machine.runtime:
                return
            if returns_to not in self._return_addresses:
                if not is_code(self._machine, returns_to):  # the host's call
                    return
                self._return_addresses.add(returns_to)
                self._machine.watch(returns_to, self._leave)
            name = self._name(registers.eip, returns_to)
            signature = self._bound[registers.eip][name]
            text = f"{name}({self._arguments(signature, registers)})"
            self._under_way.append(_Call(returns_to, registers.esp, text, signature))

    def _leave(self, registers: Registers) -> None:
        while self._under_way:
            call = self._under_way[-1]
            if call.returns_to == registers.eip:
                self._write(self._under_way.pop().text + self._result(call.signature, registers))
                return
            if call.esp >= registers.esp:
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

    def _arguments(self, signature: Signature, registers: Registers) -> str:
        at, shown = registers.esp + 4, []
        for index, (name, kind) in enumerate(signature.parameters):
            code = CODES.get(kind, "<I")
            if signature.place == "sse":
                value = struct.unpack_from(code, self._machine.float_registers()[0][index])[0]
            elif signature.place == "x87":
                value = self._machine.float_registers()[1][len(signature.parameters) - 1 - index]
            elif name == "this":
                value = registers.ecx
            else:
                value = struct.unpack(code, self._machine.read(at, struct.calcsize(code)))[0]
                at += struct.calcsize(code)
            shown.append(f"{name}={self._show(kind, value)}")
        return ", ".join(shown)

    def _result(self, signature: Signature, registers: Registers) -> str:
        kind = signature.returns
        if kind == "void":
            return ""
        if kind not in ("f32", "f64"):
            value = integer_result(kind if kind in CODES else "u32", registers.eax, registers.edx)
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
