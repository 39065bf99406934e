"""The native engine: a snapshot, replayed on the real CPU in a confined helper process."""

import functools
import os
import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from tgen.emulator.cpu.architecture import IP, X86, AnyRegisters, Architecture, Registers, changed
from tgen.emulator.engines.native.helper import (
    OWN_ADDRESSES,
    PATIENCE_SECONDS,
    Helper,
    Request,
    memory_file,
)
from tgen.emulator.engines.native.mappings import Map, closed_to_code, dirty_pages, write_snapshot
from tgen.emulator.engines.native.shared import Part, SharedZeros
from tgen.emulator.engines.protocol import (
    Access,
    CpuDependentError,
    Engine,
    EngineError,
    Stop,
    Vector,
)
from tgen.emulator.engines.screening import screen
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.pages import Bytes, MemoryImage, runs
from tgen.emulator.memory.regions import CODE, DATA, PAGE, Protection, Region, protection_at
from tgen.emulator.snapshot import Snapshot
from tgen.limits import MIB

_WORD = struct.Struct("<I")
_STATUS = struct.Struct("<Ii")
_STOP = struct.Struct("<23Q")
_STOP_MARK = 0x706F_7473
_SIGALRM, _SIGSYS = 14, 31
_WAS_WRITE, _WAS_FETCH = 0x2, 0x10
_HELPER_OWN_MEMORY = 16 * MIB
_SETUP_STEPS = {
    1: "map the guest's memory",
    2: "catch signals",
    3: "point FS at the thread block",
    4: "cap its memory",
    5: "install its seccomp filter",
}
_INT3 = b"\xcc"


class NativeEngine(Engine):
    """Starts its helper at the first restore, and again after anything unusual."""

    def __init__(self) -> None:
        self._snapshot = Snapshot(())
        self._is_sound = self._keeps_fpu = False
        self._helper: Helper | None = None
        self._shared: SharedZeros | None = None
        self._private: list[Map] = []
        """Those that the guest can write to."""
        self._covered: dict[int, int] = {}
        """The guest's own byte under each trap."""

    def restore(self, snapshot: Snapshot) -> None:
        before, self._keeps_fpu = self._snapshot, False
        if self._is_sound and (snapshot.memory, snapshot.portable) == (
            before.memory,
            before.portable,
        ):
            with suppress(EngineError, OSError), self._talking() as helper:
                for mapping in self._private:
                    helper.queue(Request.DISCARD, mapping.start, mapping.size)
                helper.queue(Request.READ, OWN_ADDRESSES.start, _WORD.size)
                helper.flush()
                if self._shared:
                    self._shared.clear()
                helper.receive(_WORD)  # finds a helper that was killed while idle
                return
        self.close()
        self._snapshot = snapshot
        try:
            self._start(snapshot)
        except (EngineError, OSError) as error:
            self.close()
            raise EngineError(f"The native engine cannot run here: {error}.") from error

    def _start(self, snapshot: Snapshot) -> None:
        # glibc returns freed memory to the system until it has seen a block this large go, and
        # faulting a chunk's arrays in again each time costs more than reading the chunk.
        np.empty(16 * MIB, np.uint8)
        self._regions = tuple(saved.region for saved in snapshot.memory)
        if any(r.start < OWN_ADDRESSES.stop and OWN_ADDRESSES.start < r.end for r in self._regions):
            raise EngineError("the guest has memory where its helper lies")
        image, closed = self._screened(snapshot)
        with ExitStack() as files:
            file = files.enter_context(open(memory_file("tgen-snapshot"), "wb")).fileno()
            paths = {saved.file.path for saved in image if saved.file}
            others = {path: files.enter_context(path.open("rb")).fileno() for path in paths}
            maps = write_snapshot(image, file, others)
            helper = self._helper = Helper(file, list(others.values()))
            for each in maps:
                if each.is_shared:
                    self._shared = SharedZeros(file, each.offset, each.start, each.size)
        if snapshot.portable:
            maps = [part for each in maps for part in closed_to_code(each, closed)]
        self._private = [m for m in maps if Protection.WRITE in m.protection and not m.is_shared]
        for each in maps:
            helper.queue(Request.MAP, *each)
        memory_cap = sum(region.size for region in self._regions) + _HELPER_OWN_MEMORY
        thread = snapshot.architecture.bits, snapshot.fs, snapshot.gs
        helper.queue(Request.CONFINE, memory_cap, max(others.values(), default=2), *thread)
        try:
            step, error = helper.receive(_STATUS)
        except EngineError as lost:
            raise EngineError("its helper process ended as it started") from lost
        if step:
            reason = os.strerror(abs(error) % 256)
            raise EngineError(f"its helper cannot {_SETUP_STEPS.get(step, 'start')} ({reason})")
        self._is_sound = True

    def _screened(self, snapshot: Snapshot) -> tuple[MemoryImage, frozenset[int]]:
        """Its memory with traps on CPU-dependent instructions, and the pages that must not run."""
        self._covered = {}
        if not snapshot.portable:
            return snapshot.as_run, frozenset()
        found, space = screen(snapshot.memory, snapshot.architecture.bits), AddressSpace()
        space.restore(snapshot.memory)
        for at in found.traps:
            self._covered[at] = space.read(at, 1).item()
            space.write(at, _INT3)
        return space.capture(), found.closed

    def _was_kept_from(self, stop: Stop) -> bool:
        if stop.vector == Vector.BREAKPOINT:
            return stop.registers[IP] in self._covered
        is_mapped = stop.access == "execute" and protection_at(self._regions, stop.address)
        return self._snapshot.portable and bool(is_mapped)

    @contextmanager
    def _talking(self) -> Iterator[Helper]:
        """After any break in a conversation, Ctrl-C included, the helper is out of step."""
        if self._helper is None:
            raise EngineError("The native engine's helper has ended. Restore a snapshot first.")
        try:
            yield self._helper
        except BaseException:
            self.close()
            raise

    def read(self, address: int, size: int) -> Bytes:
        data = np.empty(size, np.uint8)
        with self._talking() as helper:
            for start, end, shared in self._parts(address, size):
                if shared is None:
                    helper.queue(Request.READ, address + start, end - start)
                    helper.receive_into(data[start:end].data)
                else:
                    data[start:end] = shared
        for at, own in self._covered.items():
            if 0 <= at - address < size:
                data[at - address] = own
        return data

    def write(self, address: int, data: bytes) -> None:
        with self._talking() as helper:
            for start, end, shared in self._parts(address, len(data)):
                if shared is None:
                    helper.queue(Request.WRITE, address + start, end - start, data=data[start:end])
                else:
                    shared[:] = np.frombuffer(data, np.uint8)[start:end]

    def _parts(self, address: int, size: int) -> list[Part]:
        parts = self._shared.split(address, size) if self._shared else [Part(0, size, None)]
        return [part for part in parts if part.start < part.end]

    def changes(self) -> Iterator[tuple[int, Bytes]]:
        with self._talking() as helper:
            helper.queue(Request.READ, OWN_ADDRESSES.start, _WORD.size)
            helper.receive(_WORD)  # so that the writes before it have been made
        spans = [*self._shared.touched()] if self._shared else []
        for mapping in self._private:
            dirty = runs(dirty_pages(helper.process.pid, mapping))
            spans += ((mapping.start + low, mapping.start + high) for low, high in dirty)
        return ((start, self.read(start, end - start)) for start, end in spans)

    def run(self, registers: AnyRegisters, deadline: float) -> Stop:
        words = (*registers[:IP], *[0] * (18 - len(registers)), *registers[IP:])
        with self._talking() as helper:
            while True:
                helper.queue(Request.RUN, self._keeps_fpu, *words)
                late = not helper.answers_by(deadline)
                if late:
                    helper.interrupt()
                stop = parse_stop(helper.receive(_STOP), self._snapshot.architecture)
                if late:
                    stop = Stop(Vector.TIMEOUT, stop.registers)
                if late or stop.vector != Vector.TIMEOUT:  # or left from a run that just ended
                    break
        self._keeps_fpu = stop.vector == Vector.SYSTEM_CALL
        # A guest gone wild may have damaged the helper.
        self._is_sound &= stop.vector in (Vector.BREAKPOINT, Vector.SYSTEM_CALL)
        if self._was_kept_from(stop):
            raise CpuDependentError
        return stop

    def close(self) -> None:
        helper, self._helper, self._is_sound = self._helper, None, False
        self._snapshot = Snapshot(())
        if helper:
            helper.close()
        shared, self._shared = self._shared, None
        if shared:
            shared.close()


_CODE, _THREAD, _HEAP = 0x40_0000, 0x50_0000, 0x60_0000
_COUNT = bytes.fromhex(
    "64ff0500000000 648b1d00000000"  # inc [fs:0]; mov ebx, [fs:0]
    "031d00006000 ff0500006000 cc"  # add ebx, [heap]; inc [heap]; int3
)
_GET_PID = bytes.fromhex("b814000000 cd80 cc")  # mov eax, 20; int 0x80; int3


@functools.cache
def self_test() -> str | None:
    """Check FS, restoring and seccomp in a real helper, and say what failed."""
    space = AddressSpace()
    space.map(
        Region(_CODE, PAGE, CODE, ""), *(Region(at, PAGE, DATA, "") for at in (_THREAD, _HEAP))
    )
    space.write(_CODE, _COUNT + _GET_PID)
    space.write(_THREAD, struct.pack("<I", 41))
    engine, snapshot = NativeEngine(), Snapshot(space.capture(), fs=_THREAD)
    deadline = time.monotonic() + PATIENCE_SECONDS
    count, get_pid = (0, Vector.BREAKPOINT, 42), (len(_COUNT), Vector.SYSTEM_CALL, 0)
    try:
        for start, vector, ebx in (count, count, get_pid):
            engine.restore(snapshot)
            stop = engine.run(Registers(eip=_CODE + start), deadline)
            if (stop.vector, stop.registers[3]) != (vector, ebx):
                return "The native engine cannot run here: its self-test gave a wrong result."
    except EngineError as error:
        return str(error)
    finally:
        engine.close()
    return None


def parse_stop(fields: tuple[int, ...], architecture: Architecture = X86) -> Stop:
    mark, signal, vector, error, address, *words = fields
    if mark != _STOP_MARK:
        raise EngineError("The native engine's helper sent nonsense. Use --engine unicorn.")
    used = words[: len(architecture.general)] + words[IP:]
    registers = architecture.registers(*map(architecture.wrap, used))
    if signal == _SIGALRM:
        return Stop(Vector.TIMEOUT, registers)
    if signal == _SIGSYS:
        return Stop(Vector.SYSTEM_CALL, changed(registers, {IP: max(registers[IP] - 2, 0)}))
    if vector == Vector.BREAKPOINT:
        return Stop(vector, changed(registers, {IP: max(registers[IP] - 1, 0)}))
    if vector != Vector.PAGE_FAULT:
        return Stop(vector % 32, registers)
    access: Access = "execute" if error & _WAS_FETCH else "write" if error & _WAS_WRITE else "read"
    return Stop(vector, registers, architecture.wrap(address), access)
