"""One wasmtime store: its memory, its functions and its thread, run from one stop to the next."""

import ctypes
import functools
import hashlib
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from queue import Empty
from typing import Any

import wasmtime

from tgen import limits
from tgen.emulator.cpu.architecture import IP, SP, X86, X86_64, AnyRegisters
from tgen.emulator.engines import decoding
from tgen.emulator.engines.protocol import Access, EngineError, Stop, Vector
from tgen.emulator.engines.wasm import state
from tgen.emulator.engines.wasm.layout import Layout
from tgen.emulator.engines.wasm.runtime import pages
from tgen.emulator.engines.wasm.runtime.compiler import Compiled, Source, compiled, engine
from tgen.emulator.engines.wasm.runtime.fallback import Fallback
from tgen.emulator.engines.wasm.runtime.linker import Extern, Linker, NotExecutableError
from tgen.emulator.engines.wasm.runtime.memory import GuestMemory
from tgen.emulator.engines.wasm.runtime.runner import Order, Runner
from tgen.emulator.engines.wasm.state import Dialect, Flags, Reason
from tgen.emulator.memory.regions import PAGE, Protection
from tgen.files import bundled

_INDEX = {name: index for index, name in enumerate(state.WORDS)}
_ARITHMETIC_FLAGS, _DIRECTION = 0x8D5, 0x400
_ACCESSES: dict[int, Access] = {
    Reason.READ: "read",
    Reason.WRITE: "write",
    Reason.EXECUTE: "execute",
}
_REFUSALS: dict[int, str] = {
    Reason.UNKNOWN: "",
    Reason.REFUSED: " in a form that compilers do not use",
    Reason.X87_STACK: " with the x87 stack full or empty",
}
_WASM_PAGE, _GROWTH = 64 * limits.KIB, 128 * limits.MIB
_DEEPEST, _MOST_PAUSES = 2048, 40
_COMPILING_SECONDS = 5.0
"""So much of it does not count against a time limit."""
_LONGEST_WAIT = 0.1  # Windows delivers Ctrl-C only between waits


class Processor:
    def __init__(self, dialect: Dialect, diversions: Mapping[int, int]) -> None:
        layout = dialect.layout
        self._architecture = X86 if layout.bits == 32 else X86_64
        self._store = store = wasmtime.Store(engine(layout.size))
        store.set_limits(instances=limits.COMPILED_MODULES + 2)
        endless = wasmtime.Limits(1, None)
        linear = wasmtime.Memory(store, wasmtime.MemoryType(endless))
        table = wasmtime.Table(store, wasmtime.TableType(wasmtime.ValType.funcref(), endless), None)
        far = _far_memory(store, layout.size) if layout.linear_bits == 64 else linear
        self.memory = GuestMemory(_start_of(linear, store), _start_of(far, store), layout)
        self.cpu = self.memory.state[: state.CPU_END]
        """Every register."""
        self._words = self.cpu.data.cast("Q")
        self._externs: dict[str, Any] = {"memory": linear, "far": far, "table": table}
        self._offer("link", self._link, 0, 1)
        self._offer("fall_back", self._fall_back, 1, 0)
        self._runner = Runner(self._dispatch)
        self._offer("pause", self._pause, 0, 0)
        self._add(_softfloat(layout.size))
        self._add(compiled(f"support {layout.bits}", lambda: _support(layout), layout.size))
        self.linker = Linker(store, self._externs, self.memory, dialect, diversions)
        self._paused: list[int] = []
        """For each shim or system call that waits, the stack pointer above which it has ended."""
        self._deepest = _DEEPEST
        self._error: BaseException | None = None
        self._limit = self._deadline = self._compiling = 0.0
        self._busy = self._is_compiling = False

    def _offer(self, name: str, function: Callable[..., Any], takes: int, gives: int) -> None:
        kind = wasmtime.FuncType(
            *([wasmtime.ValType.i32() for _ in range(n)] for n in (takes, gives))
        )
        self._externs[name] = wasmtime.Func(self._store, kind, function)

    def _add(self, code: Compiled) -> None:
        imports: list[Extern] = [self._externs[name] for name in code.imports]
        exports = wasmtime.Instance(self._store, code.module, imports).exports(self._store)
        self._externs.update({name: each for name, each in exports.items() if name != "memory"})

    def __getitem__(self, word: str) -> int:
        return self._words[_INDEX[word]]

    def __setitem__(self, word: str, value: int) -> None:
        self._words[_INDEX[word]] = value

    # On the caller's thread

    def reset(self) -> None:
        self.unwind()
        self.cpu[:] = 0
        self["fcw"], self["mxcsr"] = 0x37F, 0x1F80

    def grace(self, limit: float) -> float:
        """The seconds that compiling has added to a time limit. Another limit starts with none."""
        if limit != self._limit:
            self._limit, self._compiling = limit, 0.0
        return min(self._compiling, _COMPILING_SECONDS)

    def run(self, registers: AnyRegisters, deadline: float) -> Stop | None:
        """None if a trap lost the registers. It will take more care if the run is repeated."""
        self._deadline = deadline
        while True:
            self._set_registers(registers)
            self["reason"], self["deepest"] = Reason.NONE, self._deepest * (self._time_left() > 0)
            # A lower stack means that the shim is calling the guest, and has not yet returned.
            paused = self._paused
            returns = paused and (registers[SP] > paused[-1] or len(paused) > _MOST_PAUSES)
            self._carry_out(Order.RESUME if returns else Order.START)
            registers = self._registers()
            if self["reason"] == Reason.LOST:
                return None
            if self["reason"] != Reason.STALE:
                return self._stop(registers)
            self.linker.unlink_volatile()

    def _time_left(self) -> float:
        return self._deadline + self.grace(self._limit) - time.monotonic()

    def _carry_out(self, order: Order) -> None:
        try:
            self._busy = True
            reply = self._runner.give(order)
            while True:
                left = self._time_left() + _COMPILING_SECONDS * self._is_compiling
                if left <= 0:
                    self["deepest"] = 0
                with suppress(Empty):
                    raised = reply.get(timeout=min(max(left, 0.001), _LONGEST_WAIT))
                    break
            self._busy = False
        finally:
            self._halt()
        raised, self._error = self._error or raised, None
        if isinstance(raised, wasmtime.WasmtimeError | wasmtime.Trap):
            first_line = str(raised).partition("\n")[0]
            raise EngineError(f"wasmtime failed: {first_line}. Use --engine unicorn.") from raised
        if raised:
            raise raised

    def _halt(self) -> None:
        """After Ctrl-C the guest may still be running."""
        if self._busy:
            self["deepest"] = 0
            self._runner.give(Order.NOTHING).get()
            self._busy, self._error = False, None

    def unwind(self) -> None:
        """Drop the calls that are open on the host's stack. The guest's own stack is the truth."""
        self._halt()
        while self._paused:
            self["reason"] = Reason.HOST
            self._carry_out(Order.RESUME)

    def close(self) -> None:
        if self._runner.thread.is_alive():  # which it is not after a fork
            self.unwind()
            self._runner.give(Order.RESUME)
            self._runner.thread.join()
            self.memory.close()
            self._store.close()

    def _set_registers(self, registers: AnyRegisters) -> None:
        for index, value in enumerate(registers[:IP]):
            self._words[index] = value
        self["ip"] = registers[IP]
        self["kind"], self["fa"] = Flags.EXPLICIT, registers.eflags & _ARITHMETIC_FLAGS
        self["direction"] = 0xFFFF_FFFF if registers.eflags & _DIRECTION else 1

    def _registers(self) -> AnyRegisters:
        flags = self["fa"] & _ARITHMETIC_FLAGS | self["direction"] & _DIRECTION | 0x202
        general = self._words[: len(self._architecture.general)]
        return self._architecture.registers(*(*general, self["ip"], flags))

    def _stop(self, registers: AnyRegisters) -> Stop:
        reason, detail = self["reason"], self["detail"]
        if reason == Reason.EXCEPTION:
            return Stop(detail, registers)
        if reason in _ACCESSES:
            return Stop(Vector.PAGE_FAULT, registers, detail, _ACCESSES[reason])
        at, size = registers[IP], decoding.LONGEST
        if not self.memory.allows(at, size, Protection.READ):
            size = PAGE - at % PAGE
        code = self.memory.view(at, size).tobytes()
        _, _, name, _ = decoding.decode(code, at, 1, self._architecture.bits)[0]
        return Stop(Vector.INVALID_OPCODE, registers, refused=name + _REFUSALS[reason])

    # On the runner's thread

    def _dispatch(self) -> None:
        try:
            self._externs["dispatch"](self._store)
        except wasmtime.Trap as trap:
            if trap.trap_code == wasmtime.TrapCode.STACK_OVERFLOW and self._deepest > 1:
                self._deepest, self["reason"] = self._deepest // 2, Reason.LOST
                return
            names = (frame.func_name or "" for frame in trap.frames)
            function = int(next(name for name in names if name.startswith("at_"))[3:], 16)
            if function not in self.linker.careful:
                self.linker.careful.add(function)
                self.linker.unlink_all()
                self["reason"] = Reason.LOST
            elif self["reason"] == Reason.NONE:
                raise
            else:
                self._externs["settle"](self._store)

    def _pause(self) -> None:
        self._paused.append(self["sp"] - (self["detail"] == Vector.SYSTEM_CALL))
        self._runner.pause()
        self._paused.pop()

    def _link(self) -> int:
        """An exception cannot pass through the guest's calls, so it waits until they have ended."""
        started, self._is_compiling = time.monotonic(), True
        try:
            return self.linker.link(self["ip"], bool(self["soft"]))
        except NotExecutableError as error:
            self["reason"], self["detail"] = Reason.EXECUTE, error.address
        except Exception as error:
            self._error, self["reason"] = error, Reason.HOST
        finally:
            self._compiling += time.monotonic() - started
            self._is_compiling = False
        return 0

    @functools.cached_property
    def _fallback(self) -> Fallback:
        return Fallback(self._architecture)

    def _fall_back(self, size: int) -> None:
        instruction = self.memory.view(self["ip"], size).tobytes()
        self._set_registers(self._fallback.run(instruction, self._registers()))


def _start_of(memory: wasmtime.Memory, store: wasmtime.Store) -> int:
    return ctypes.addressof(memory.data_ptr(store).contents)


def _far_memory(store: wasmtime.Store, size: int) -> wasmtime.Memory:
    """wasmtime checks its addresses against its length. Windows could not commit that at once."""
    memory = wasmtime.Memory(store, wasmtime.MemoryType(wasmtime.Limits(1, None), is_64=True))
    start = _start_of(memory, store)
    while (end := start + memory.data_len(store)) < start + state.GUEST + size:
        memory.grow(store, _GROWTH // _WASM_PAGE)
        pages.protect(end, end + _GROWTH, Protection(0))
    return memory


def _support(layout: Layout) -> Source:
    from tgen.emulator.engines.wasm.runtime.support import support_text  # seldom needed

    return support_text(layout), ()


@functools.cache
def _softfloat(size: int) -> Compiled:
    binary = bundled("softfloat", "softfloat.wasm").read_bytes()
    return compiled(hashlib.sha256(binary).hexdigest(), lambda: (binary, ()), size)
