"""Which engine runs a machine, and carrying its state from one to another.

Unicorn runs on the address space itself, and the others on copies of a snapshot. Whatever needs
the address space (a load, a patch, a snapshot) first brings it up to date: from wasm by taking the
pages that changed, and from the native engine by repeating a journal under Unicorn. That journal
also replays a fault, for Unicorn's better report.
"""

import time
from collections.abc import Callable, Mapping
from typing import Any, cast

from tgen.emulator.address_space import AddressSpace, MemoryImage
from tgen.emulator.calls import Caller
from tgen.emulator.engines.native.engine import NativeEngine
from tgen.emulator.engines.native.screening import screen
from tgen.emulator.engines.protocol import Engine, EngineError
from tgen.emulator.engines.table import EngineName
from tgen.emulator.engines.unicorn.engine import UnicornEngine
from tgen.emulator.engines.wasm.engine import WasmEngine
from tgen.emulator.faults import CPU_FAULTS, FaultKind, GuestFault, guest_fault
from tgen.emulator.journal import Journal, Step
from tgen.emulator.memory import Rights
from tgen.emulator.snapshot import Snapshot
from tgen.errors import LimitError

_REPLAY_SECONDS = 10.0


class _NeedsUnicornError(Exception):
    """The native engine's memory cannot change its rights, so Unicorn must repeat the call."""


def may_depend_on_cpu(snapshot: Snapshot) -> bool:
    """Whether it has an instruction in which CPUs differ, or code that it can rewrite."""
    rewritable = Rights.WRITE | Rights.EXECUTE
    image = snapshot._memory
    return any(screen(image)) or any(rewritable in saved.region.rights for saved in image)


class EngineSwitch:
    """It sets the caller's engine. `snapshot` and `restore` are the whole machine's."""

    def __init__(
        self,
        space: AddressSpace,
        caller: Caller,
        engines: Mapping[EngineName, Engine],
        snapshot: Callable[[], Snapshot],
        restore: Callable[[Snapshot], None],
    ) -> None:
        self.prefers_wasm = False
        """Whether calls go back to wasm after whatever needed the address space."""
        self._space, self._caller, self._engines = space, caller, engines
        self._snapshot, self._restore = snapshot, restore
        self._unicorn = cast(UnicornEngine, engines["unicorn"])
        self._wasm = cast(WasmEngine, engines["wasm"])
        self._native = cast(NativeEngine, engines["native"])
        self._wasm_began: MemoryImage = ()
        self._journal: Journal | None = None
        """None while Unicorn runs."""

    @property
    def current(self) -> EngineName:
        return next(name for name, each in self._engines.items() if each is self._caller.engine)

    def keep_portable(self) -> None:
        self._native.close()
        self._native.portable = True

    def close(self) -> None:
        self._journal = None
        for engine in self._engines.values():
            engine.close()

    def begin(self, snapshot: Snapshot, engine: EngineName) -> None:
        """Put a snapshot's memory on an engine, which runs from now on."""
        # Another engine runs on its own copy, but addresses are still checked against ours.
        if engine == "unicorn" or not self._space.has_regions_of(snapshot._memory):
            self._unicorn.restore(snapshot._memory)
        self._caller.engine, self._journal = self._unicorn, None
        self.prefers_wasm = False
        if engine == "native":
            self._wasm.release()  # the boot's copy of the memory
        self._wasm_began = snapshot._memory
        if engine != "unicorn":
            self._leave_unicorn(snapshot, self._engines[engine])

    def _leave_unicorn(self, snapshot: Snapshot, engine: Engine) -> None:
        runs_no_data = engine is self._native and self._native.portable
        engine.restore(snapshot._memory if runs_no_data else snapshot._as_mapped)
        self._caller.engine, self._wasm_began = engine, snapshot._memory
        self._journal = Journal(rewind=lambda: self._restore(snapshot))

    def as_mapped(self, image: MemoryImage) -> MemoryImage:
        if not self._space.runs_data:
            return image
        return tuple(each.with_rights(each.region.rights | Rights.EXECUTE) for each in image)

    def do(self, step: Step, size: int = 0) -> Any:
        """Change the machine. What shims do is not journalled, as a replay calls them again."""
        if self._journal is None or self._caller.depth:
            return step()
        return self._journal.run(step, size)

    def call(self, step: Step, size: int) -> Any:
        """As `do`, for a step that runs the guest, which Unicorn may have to finish."""
        if self.prefers_wasm and not self._journal and not self._caller.depth:
            self._leave_unicorn(self._snapshot(), self._wasm)
        try:
            return self.do(step, size)
        except GuestFault as fault:
            return self._replay(fault)
        except _NeedsUnicornError:
            if self._caller.depth:
                raise
            return self._repeat_on_unicorn()

    def protect(self, start: int, end: int, rights: Rights) -> None:
        """Give pages other rights, in the middle of a call."""
        on_wasm = self._caller.engine is self._wasm
        if on_wasm:
            self._take_from_wasm()
        elif self._journal:
            raise _NeedsUnicornError
        try:
            self._space.protect(start, end, rights)
        except LimitError as error:
            raise guest_fault(FaultKind.HOST_LIMIT, f"VirtualProtect failed: {error}.") from None
        if on_wasm:
            self._wasm_began = self._space.capture()
            self._wasm.restore(self.as_mapped(self._wasm_began))

    def return_to_unicorn(self) -> None:
        """Bring the address space, and so Unicorn, to the running engine's state."""
        if self._caller.engine is self._wasm:
            self._take_from_wasm()
            self._caller.engine, self._journal = self._unicorn, None
        else:
            self._repeat_on_unicorn()
        self._unicorn.reset_clock()  # as wasm's is, by the restore that it needs from here

    def _take_from_wasm(self) -> None:
        self._unicorn.restore(self._wasm_began)
        for address, pages in self._wasm.changes():
            self._space.write(address, pages)

    def _repeat_on_unicorn(self) -> Any:
        """Gives the last step's result."""
        journal, result = self._journal, None
        if journal is None:
            return None
        if journal.steps is None:
            raise EngineError("This run cannot be repeated under Unicorn. Restore first.")
        journal.rewind()
        for step in journal.steps:
            result = step()
        return result

    def _replay(self, fault: GuestFault) -> Any:
        """Unicorn is the reference: its outcome stands, even where it does not fault."""
        if self._journal is None or self._caller.depth:
            raise fault
        allowed = min(_REPLAY_SECONDS, self._caller.deadline - time.monotonic())
        # What another engine refuses, Unicorn may get wrong with no fault.
        is_worth_it = fault.kind in CPU_FAULTS and not fault.refused
        if not is_worth_it or not self._journal.replays_within(allowed):
            self._journal.steps = None
            raise fault
        try:
            with self._caller.time_limit(allowed):
                return self._repeat_on_unicorn()
        except GuestFault as replayed:
            fell_short = replayed.kind == FaultKind.TIMEOUT or replayed.refused
            raise (fault if fell_short else replayed) from None
