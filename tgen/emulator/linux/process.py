"""A dump of a Linux process, whose system calls are served inside the snapshot."""

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any

from tgen.emulator.cpu.architecture import AX, IP, AnyRegisters, changed
from tgen.emulator.cpu.conventions import LINUX_32, LINUX_64
from tgen.emulator.dumped.process import DumpProcess
from tgen.emulator.dumped.services import unserved
from tgen.emulator.engines.protocol import Stop, Vector
from tgen.emulator.faults import FaultKind, diagnose, guest_fault
from tgen.emulator.images.linux_memory import VDSO
from tgen.emulator.linux.system_calls import SystemCalls
from tgen.emulator.memory.regions import BadAddressError
from tgen.emulator.shims import Shim

_INSTRUCTIONS = {32: b"\xcd\x80", 64: b"\x0f\x05"}
_ARGUMENTS = {32: (3, 1, 2, 6, 7, 5), 64: (7, 6, 2, 10, 8, 9)}
_BAD_ADDRESS = -14


class LinuxDump(DumpProcess):
    abis = {32: LINUX_32, 64: LINUX_64}  # noqa: RUF012

    def begin(self) -> None:
        bits, block = self.abi.architecture.bits, self.thread.thread_block
        self.fs, self.gs = (block, 0) if bits == 64 else (0, block)
        self._calls = SystemCalls(self.machine, self.services, self.dump)
        self.states.append(self._calls)
        # The vDSO reads the clock from pages that no dump holds, and enters the kernel its own way.
        for module in (each for each in self.modules if each.name == VDSO):
            for symbol, address in module.exports.items():
                if symbol == "__kernel_vsyscall":
                    self.space.write(address, _INSTRUCTIONS[32] + b"\xc3")
                elif (name := str(symbol).removeprefix("__vdso_")) != symbol:
                    slot = self.gate.add_shim(self._as_shim(name))
                    self.space.write(address, self.abi.architecture.jump(address, slot))

    def resume(self, stop: Stop, note: Callable[[str], None]) -> AnyRegisters:
        registers, cpu = stop.registers, self.abi.architecture
        instruction = _INSTRUCTIONS[cpu.bits]
        if stop.vector != Vector.SYSTEM_CALL or self.machine.read(registers[IP], 2) != instruction:
            raise diagnose(self.machine, stop)
        name = _names(cpu.bits).get(registers[AX], f"system call {registers[AX]}")
        function, parameters = self._function(name)
        values = [registers[index] for index in _ARGUMENTS[cpu.bits]][: len(parameters)]
        shown = ", ".join(f"{each}={n:#x}" for each, n in zip(parameters, values, strict=True))
        result = None
        try:
            result = function(*values)
        except BadAddressError:
            result = _BAD_ADDRESS
        finally:
            note(f"{name}({shown})" + ("" if result is None else f" = {result:#x}"))
        return changed(registers, {AX: cpu.wrap(result), IP: registers[IP] + len(instruction)})

    def _function(self, name: str) -> tuple[Callable[..., int], tuple[str, ...]]:
        if (function := getattr(self._calls, f"sys_{name}", None)) is None:
            return functools.partial(_refuse, name), ()
        return function, _parameters(function.__func__)

    def _as_shim(self, name: str) -> Shim:
        function, parameters = self._function(name)
        typed = tuple((each, "pointer") for each in parameters)
        return Shim(lambda _, *values: function(*values), (name,), "cdecl", typed, "pointer")


def _refuse(name: str) -> int:
    if name in ("exit", "exit_group"):
        raise guest_fault(FaultKind.EXIT, "the guest ended its process or its thread.")
    is_abort = name in ("rt_sigprocmask", "gettid", "tgkill", "tkill")
    raise unserved(name + " (as abort() does)" * is_abort)


@functools.cache
def _parameters(method: Any) -> tuple[str, ...]:
    return tuple(inspect.signature(method).parameters)[1:]


@functools.cache
def _names(bits: int) -> dict[int, str]:
    machine = "x86_64" if bits == 64 else "i386"
    table = getattr(
        importlib.import_module(f"system_calls.tables.{machine}"), f"syscalls_{machine}"
    )
    return {number: name for name, number in table.items()}
