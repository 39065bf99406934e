"""Which engine runs a machine, and carrying its state between that and the address space.

An engine runs on its own copy of a snapshot. Whatever needs the address space (a load, a patch, a
snapshot) first takes the engine's dirty pages, and the next run starts from a new snapshot.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from tgen.emulator.cpu.architecture import AnyRegisters
from tgen.emulator.engines.protocol import Engine, Stop
from tgen.emulator.engines.table import DEBUGGER, ENGINES, EngineName
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.pages import Bytes, Memory
from tgen.emulator.snapshot import Snapshot


class EngineSwitch:
    """`freeze` gives the address space as a snapshot."""

    def __init__(self, space: AddressSpace, freeze: Callable[[], Snapshot]) -> None:
        self.debugger = DEBUGGER()
        self.engines: dict[EngineName, Engine] = {
            name: self.debugger if kind.create is DEBUGGER else kind.create()
            for name, kind in ENGINES.items()
        }
        self.current: EngineName = "unicorn"
        self._space, self._freeze = space, freeze
        self._running: Engine | None = None
        """None while the address space is up to date."""
        self._last: Engine | None = None

    @property
    def _memory(self) -> Memory:
        return self._running or self._space

    def read(self, address: int, size: int) -> Bytes:
        return self._memory.read(address, size)

    def write(self, address: int, data: bytes) -> None:
        self._memory.write(address, data)

    def run(self, registers: AnyRegisters, deadline: float) -> Stop:
        return (self._running or self._start(self._freeze())).run(registers, deadline)

    def is_past(self, deadline: float) -> bool:
        return time.monotonic() >= deadline + max(e.grace(deadline) for e in self.engines.values())

    def restore(self, snapshot: Snapshot, name: EngineName) -> None:
        self._space.restore(snapshot.memory)
        self.current, self._running = name, None
        # Unicorn is every restore's default, and often never runs.
        if self.engines[name] is not self.debugger or self._last is self.debugger:
            self._start(snapshot)

    def settle(self) -> AddressSpace:
        """Bring the address space up to date."""
        if self._running:
            for address, pages in list(self._running.changes()):
                self._space.write(address, pages)
            self._running = None
        return self._space

    @contextmanager
    def diverting(self, address: int, to: int) -> Iterator[None]:
        with ExitStack() as stack:
            for engine in self.engines.values():
                stack.enter_context(engine.diverting(address, to))
            yield

    def close(self) -> None:
        self._running = self._last = None
        self._space.restore(())
        for engine in self.engines.values():
            engine.close()

    def _start(self, snapshot: Snapshot) -> Engine:
        engine = self.engines[self.current]
        if self._last not in (None, engine) and engine is not self.debugger:
            for other in self.engines.values():
                if other is not engine:
                    other.release()
        engine.restore(snapshot)
        self._running = self._last = engine
        return engine
