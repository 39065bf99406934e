"""The wasm engine: a snapshot, run as translated code in a memory that wasmtime confines.

Translated code keeps the registers to itself, so a trap loses them. The engine then goes back to
the snapshot and repeats all that was done since, with the function that trapped translated again
to save them at every instruction.
"""

import functools
import math
import mmap
import os
import platform
import struct
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tgen.emulator.cpu.architecture import AnyRegisters, Registers
from tgen.emulator.engines.protocol import Engine, EngineError, Stop, Vector
from tgen.emulator.engines.wasm.layout import Layout, layout_of
from tgen.emulator.engines.wasm.state import Dialect
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.pages import Bytes, runs
from tgen.emulator.memory.regions import CODE, DATA, PAGE, Protection, Region
from tgen.emulator.snapshot import Snapshot
from tgen.limits import COMPILED_MODULES, MIB

if TYPE_CHECKING:
    from tgen.emulator.engines.wasm.runtime.processor import Processor

DIALECT = Dialect(
    check_nans=platform.machine().lower() not in ("x86_64", "amd64"),
    check_protection=mmap.PAGESIZE > PAGE,
)

_LOG_BYTES, _BYTES_AN_ENTRY = 32 * MIB, 256


class _Write(NamedTuple):
    address: int
    data: bytes


class WasmEngine(Engine):
    """Takes its memory and its thread at the first restore."""

    def __init__(self) -> None:
        self._processor: Processor | None = None
        self._process = 0
        self._log: list[AnyRegisters | _Write] = []
        """The runs and writes that lead from the image, and `_first_cpu`, to the present."""
        self._log_room = 0
        self._first_cpu = np.zeros(0, np.uint8)
        self._diversions: dict[int, int] = {}

    @property
    def _running(self) -> "Processor":
        if self._processor is None or self._process != os.getpid():
            raise EngineError("The wasm engine is closed, or was forked. Restore a snapshot first.")
        return self._processor

    def restore(self, snapshot: Snapshot) -> None:
        old, image = self._processor, snapshot.as_run
        if old and image is old.memory.image:
            layout = old.memory.layout
        else:
            layout = layout_of((saved.region for saved in image), snapshot.architecture.bits)
        if (
            old is None
            or old.memory.layout.kind != layout.kind
            or self._process != os.getpid()
            or len(old.linker.instances) > COMPILED_MODULES // 2
        ):
            self.close()
            self._start(layout.kind)
        processor = self._running
        processor.reset()
        if image is processor.memory.image:
            processor.memory.undo()
        else:
            try:
                processor.memory.load(image, layout)
            except BaseException:
                self.close()
                raise
            processor.linker.use(snapshot)
        if processor.linker.careful:
            processor.linker.careful.clear()
            processor.linker.unlink_all()
        self._begin_log([])

    def _start(self, layout: Layout) -> None:
        try:
            # Here, so that a process which never runs a guest does not load wasmtime.
            from tgen.emulator.engines.wasm.runtime.processor import Processor

            dialect = DIALECT._replace(layout=layout)
            self._processor, self._process = Processor(dialect, self._diversions), os.getpid()
        except Exception as error:
            reason = " ".join(str(error).split()).rstrip(".")
            raise EngineError(f"The wasm engine cannot run here: {reason}.") from error
        self._close = weakref.finalize(self, self._processor.close)
        self._close.atexit = False

    def read(self, address: int, size: int) -> Bytes:
        return self._running.memory.view(address, size).copy()

    def write(self, address: int, data: bytes) -> None:
        memory = self._running.memory
        if data:
            if not memory.allows(address, len(data), Protection.WRITE):
                raise EngineError(f"The wasm engine cannot write at {address:#x}: it is read-only.")
            memory.write(address, data)
            self._note(_Write(address, data), len(data))

    def run(self, registers: AnyRegisters, deadline: float) -> Stop:
        processor = self._running
        processor.grace(deadline)  # a repeat has other deadlines, but is under the same limit
        try:
            started = time.monotonic()
            while (stop := processor.run(registers, deadline)) is None:
                self._repeat_log()
                # Once more the time that it had, since the run begins again.
                deadline += time.monotonic() - started
                started = time.monotonic()
        except BaseException:
            self._restart_log()
            raise
        if stop.vector == Vector.TIMEOUT:  # which would not come at the same place again
            self._restart_log()
        else:
            self._note(registers, 0)
        return stop

    def grace(self, deadline: float) -> float:
        """The seconds by which compiling has put off `deadline`."""
        return self._processor.grace(deadline) if self._processor else 0.0

    @contextmanager
    def diverting(self, address: int, to: int) -> Iterator[None]:
        """Send the guest elsewhere at `address`. Restore another image before and afterwards."""
        self._diversions[address] = to
        try:
            yield
        finally:
            del self._diversions[address]

    def changes(self) -> Iterator[tuple[int, Bytes]]:
        memory = self._running.memory
        for saved, chosen in memory.written():
            for start, end in runs(chosen):
                yield (
                    saved.region.start + start,
                    memory.view(saved.region.start + start, end - start),
                )

    def _restart_log(self) -> None:
        self._begin_log([_Write(address, pages.tobytes()) for address, pages in self.changes()])

    def _begin_log(self, writes: list[_Write]) -> None:
        self._log, self._first_cpu = [*writes], self._running.cpu.copy()
        self._log_room = _LOG_BYTES

    def _note(self, entry: AnyRegisters | _Write, size: int) -> None:
        self._log.append(entry)
        self._log_room -= size + _BYTES_AN_ENTRY
        if self._log_room < 0:
            self._restart_log()

    def _repeat_log(self) -> None:
        processor = self._running
        while True:
            processor.unwind()
            processor.memory.undo()
            processor.cpu[:] = self._first_cpu
            for entry in self._log:
                if isinstance(entry, _Write):
                    processor.memory.write(*entry)
                elif processor.run(entry, math.inf) is None:
                    break
            else:
                return

    def release(self) -> None:
        """Give the guest's memory back, and keep its compiled code."""
        if self._processor and self._processor.memory.image:
            self._processor.reset()
            self._processor.memory.load((), self._processor.memory.layout.kind)
            self._processor.linker.use(Snapshot(()))
            self._log = []

    def close(self) -> None:
        if self._processor:
            self._processor, self._log = None, []
            self._close()


_CODE, _DATA = 0x40_0000, 0x40_1000
_SELF_TEST = bytes.fromhex(
    "f20f5ec0 f20f1105 00104000"  # divsd xmm0, xmm0; movsd [data], xmm0
    "a3 00004000 cc"  # mov [its own code], eax; int3
)


@functools.cache
def self_test() -> str | None:
    """Check compiling, NaNs and page protection, and say what failed."""
    space, engine = AddressSpace(), WasmEngine()
    space.map(Region(_CODE, PAGE, CODE, "self-test"))
    space.map(Region(_DATA, PAGE, DATA, "self-test"))
    space.write(_CODE, _SELF_TEST)
    try:
        engine.restore(Snapshot(space.capture()))
        stop = engine.run(Registers(eip=_CODE), math.inf)
        found = (stop.access, stop.address, engine.read(_DATA, 8).tobytes())
        if found != ("write", _CODE, struct.pack("<Q", 0xFFF8 << 48)):
            return "The wasm engine cannot run here: its self-test gave a wrong result."
    except EngineError as error:
        return str(error)
    finally:
        engine.close()
    return None
