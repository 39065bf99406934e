"""The native engine: a snapshot, replayed on the real CPU in a confined helper process."""

import functools
import os
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.emulator.address_space import AddressSpace, MemoryImage, runs
from tgen.emulator.engines.native.helper import PATIENCE_SECONDS, Helper, Request, memory_file
from tgen.emulator.engines.native.screening import screen
from tgen.emulator.engines.native.shared import Part, SharedZeros
from tgen.emulator.engines.protocol import (
    Access,
    CpuDependentError,
    EngineError,
    Registers,
    Stop,
    Vector,
)
from tgen.emulator.memory import (
    CODE,
    DATA,
    GATE_START,
    HEAP_START,
    PAGE,
    THREAD_BLOCK,
    Region,
    Rights,
    rights_at,
)
from tgen.limits import MIB

_WORD = struct.Struct("<I")
_STATUS = struct.Struct("<Ii")
_STOP = struct.Struct("<15I")
_STOP_MARK = 0x706F_7473
_SIGALRM, _SIGSYS = 14, 31
_WAS_WRITE, _WAS_FETCH = 0x2, 0x10
_ADDRESS_SPACE = 1 << 31
_HELPER_OWN_MEMORY = 16 * MIB
_SETUP_STEPS = {
    1: "map the guest's memory",
    2: "catch signals",
    3: "point FS at the thread block",
    4: "cap its memory",
    5: "install its seccomp filter",
}
_COUNT = bytes.fromhex(
    "64ff0500000000 648b1d00000000"  # inc [fs:0]; mov ebx, [fs:0]
    "031d00000020 ff0500000020 cc"  # add ebx, [heap]; inc [heap]; int3
)
_INT3 = b"\xcc"
_GET_PID = bytes.fromhex("b814000000 cd80 cc")  # mov eax, 20; int 0x80; int3


class _Backing(IntEnum):
    SNAPSHOT = 0
    ZEROS = 1
    SHARED = 2


class _Mapping(NamedTuple):
    start: int
    size: int
    rights: Rights
    backing: _Backing


class NativeEngine:
    """Starts its helper at the first restore, and again after anything unusual."""

    def __init__(self) -> None:
        self.portable = False
        """Whether a run stops short of CPU-dependent instructions. Set it before any restore."""
        self._covered: dict[int, int] = {}
        """The guest's own byte under each trap."""
        self._regions: tuple[Region, ...] = ()
        self._helper: Helper | None = None
        self._image: MemoryImage | None = None
        self._shared: SharedZeros | None = None
        self._private: list[_Mapping] = []
        """Those that the guest can write to."""

    def restore(self, image: MemoryImage) -> None:
        if image is self._image:
            with suppress(EngineError, OSError), self._talking() as helper:
                for mapping in self._private:
                    helper.queue(Request.DISCARD, mapping.start, mapping.size)
                helper.queue(Request.READ, THREAD_BLOCK, _WORD.size)
                helper.flush()
                if self._shared:
                    self._shared.clear()
                helper.receive(_WORD)  # finds a helper that was killed while idle
                return
        self.close()
        try:
            self._start(image)
        except (EngineError, OSError) as error:
            self.close()
            raise EngineError(f"The native engine cannot run here: {error}.") from error

    def _start(self, image: MemoryImage) -> None:
        # glibc returns freed memory to the system until it has seen a block this large go, and
        # faulting a chunk's arrays in again each time costs more than reading the chunk.
        np.empty(16 * MIB, np.uint8)
        with open(memory_file("tgen-snapshot"), "wb") as file:
            mappings = list(_write_snapshot(image, file.fileno()))
            if self.portable:
                mappings = self._keep_from_cpu(image, mappings, file.fileno())
            if shared := _widest_zeros(mappings):
                mappings[mappings.index(shared)] = shared._replace(backing=_Backing.SHARED)
                self._shared = SharedZeros(file.fileno(), shared.start, shared.start + shared.size)
            helper = self._helper = Helper(file.fileno())
        self._private = [
            m for m in mappings if Rights.WRITE in m.rights and m.backing != _Backing.SHARED
        ]
        for mapping in mappings:
            helper.queue(Request.MAP, *mapping)
        memory_cap = sum(saved.region.size for saved in image) + _HELPER_OWN_MEMORY
        helper.queue(Request.CONFINE, THREAD_BLOCK, memory_cap)
        try:
            step, error = helper.receive(_STATUS)
        except EngineError as lost:
            raise EngineError("its helper process ended as it started") from lost
        if step:
            reason = os.strerror(abs(error) % 256)
            raise EngineError(f"its helper cannot {_SETUP_STEPS.get(step, 'start')} ({reason})")
        self._image = image

    def _keep_from_cpu(
        self, image: MemoryImage, mappings: list[_Mapping], file: int
    ) -> list[_Mapping]:
        found, self._regions = screen(image), tuple(saved.region for saved in image)
        self._covered = {at: os.pread(file, 1, at)[0] for at in found.traps}
        for at in self._covered:
            os.pwrite(file, _INT3, at)
        return [part for each in mappings for part in _closed_to_code(each, found.closed)]

    def _was_kept_from(self, stop: Stop) -> bool:
        if stop.vector == Vector.BREAKPOINT:
            return stop.registers.eip in self._covered
        return stop.access == "execute" and bool(rights_at(self._regions, stop.address))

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

    def read(self, address: int, size: int) -> NDArray[np.uint8]:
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

    def run(self, registers: Registers, deadline: float) -> Stop:
        with self._talking() as helper:
            while True:
                helper.queue(Request.RUN, *registers)
                late = not helper.answers_by(deadline)
                if late:
                    helper.interrupt()
                stop = parse_stop(helper.receive(_STOP))
                if late:
                    stop = Stop(Vector.TIMEOUT, stop.registers)
                elif stop.vector == Vector.TIMEOUT:
                    continue  # an interrupt left over from a run that ended just in time
                if stop.vector != Vector.BREAKPOINT:
                    self._image = None  # a guest gone wild may have damaged the helper
                break
        if self._was_kept_from(stop):
            raise CpuDependentError
        return stop

    def close(self) -> None:
        helper, self._helper, self._image = self._helper, None, None
        if helper:
            helper.close()
        shared, self._shared = self._shared, None
        if shared:
            shared.close()


@functools.cache
def self_test() -> str | None:
    """Check FS, restoring and seccomp in a real helper, and say what failed."""
    space = AddressSpace()
    space.map(Region(GATE_START, PAGE, CODE, "self-test"))
    space.map(Region(THREAD_BLOCK, PAGE, DATA, "thread block"))
    space.map(Region(HEAP_START, PAGE, DATA, "heap"))
    space.write(GATE_START, _COUNT + _GET_PID)
    space.write(THREAD_BLOCK, struct.pack("<I", 41))
    engine, image = NativeEngine(), space.capture()
    deadline = time.monotonic() + PATIENCE_SECONDS
    count, get_pid = (0, Vector.BREAKPOINT, 42), (len(_COUNT), Vector.SYSTEM_CALL, 0)
    try:
        for start, vector, ebx in (count, count, get_pid):
            engine.restore(image)
            stop = engine.run(Registers(eip=GATE_START + start), deadline)
            if (stop.vector, stop.registers.ebx) != (vector, ebx):
                return "The native engine cannot run here: its self-test gave a wrong result."
    except EngineError as error:
        return str(error)
    finally:
        engine.close()
    return None


def parse_stop(fields: tuple[int, ...]) -> Stop:
    mark, signal, vector, error, address, *values = fields
    if mark != _STOP_MARK:
        raise EngineError("The native engine's helper sent nonsense. Use --engine unicorn.")
    registers = Registers(*values)
    if signal == _SIGALRM:
        return Stop(Vector.TIMEOUT, registers)
    if signal == _SIGSYS:
        return Stop(Vector.SYSTEM_CALL, registers._replace(eip=max(registers.eip - 2, 0)))
    if vector == Vector.BREAKPOINT:
        return Stop(vector, registers._replace(eip=max(registers.eip - 1, 0)))
    if vector != Vector.PAGE_FAULT:
        return Stop(vector % 32, registers)
    access: Access = "execute" if error & _WAS_FETCH else "write" if error & _WAS_WRITE else "read"
    return Stop(vector, registers, address, access)


def _write_snapshot(image: MemoryImage, file: int) -> Iterator[_Mapping]:
    """Write the used pages at their own addresses, and say how to map each part.

    The helper maps the file privately, so discarding a page brings the snapshot's back. The
    untouched ends of a region, which are most of a heap, are plain zeros.
    """
    # Sparse, and always this size, so that the self-test meets any limit on a file's size.
    os.ftruncate(file, _ADDRESS_SPACE)
    for saved in image:
        region, used = saved.region, list(runs(saved.used))
        for start, end in used:
            if os.pwrite(file, saved.view[start:end], region.start + start) != end - start:
                raise EngineError("there is no memory for the snapshot")
        first, last = (used[0][0], used[-1][1]) if used else (0, 0)
        backings = (_Backing.ZEROS, _Backing.SNAPSHOT, _Backing.ZEROS)
        for (start, end), backing in zip(
            pairwise((0, first, last, region.size)), backings, strict=True
        ):
            if start < end:
                yield _Mapping(region.start + start, end - start, region.rights, backing)


def _closed_to_code(mapping: _Mapping, closed: frozenset[int]) -> Iterator[_Mapping]:
    """Its parts, with no right to run those pages or any that can be written."""
    start, end = mapping.start, mapping.start + mapping.size
    edges = {edge for page in closed if start <= page < end for edge in (page, page + PAGE)}
    for low, high in pairwise(sorted({start, end, *edges})):
        is_closed = low in closed or Rights.WRITE in mapping.rights
        rights = mapping.rights & ~Rights.EXECUTE if is_closed else mapping.rights
        yield _Mapping(low, high - low, rights, mapping.backing)


def _widest_zeros(mappings: list[_Mapping]) -> _Mapping | None:
    zeros = (each for each in mappings if (each.rights, each.backing) == (DATA, _Backing.ZEROS))
    return max(zeros, key=lambda each: each.size, default=None)
