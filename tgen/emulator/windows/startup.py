"""Running modules' start-up code, in the order and the manner of the Windows loader."""

from collections.abc import Callable, Iterable, Iterator
from itertools import count

from tgen import limits
from tgen.emulator.faults import FaultKind, guest_fault
from tgen.emulator.view import MachineView
from tgen.emulator.windows.linker import Linker
from tgen.emulator.windows.loader import PeModule

_PROCESS_ATTACH = 1


class Startup:
    """Which modules have been started. That is a part of every snapshot."""

    def __init__(self, machine: MachineView, linker: Linker, call: Callable[..., int]) -> None:
        self._machine, self._linker, self._call = machine, linker, call
        self.started: frozenset[int] = frozenset()
        """Their base addresses."""
        self.absent: frozenset[int] = frozenset()
        """Those of the DLLs that are mapped, but that Windows would not have loaded yet."""

    def save(self) -> tuple[frozenset[int], frozenset[int]]:
        return self.started, self.absent

    def load(self, saved: tuple[frozenset[int], frozenset[int]], /) -> None:
        self.started, self.absent = saved

    def start(self, modules: Iterable[PeModule], *, with_process: bool) -> None:
        """Each module once, after those that it imports from; a program comes after all DLLs."""
        waiting = self.waiting(modules)
        if with_process:
            dlls = frozenset(each.base for each in self._linker.modules[1:] if each.image.is_dll)
            self.absent = dlls - self.started
        self.absent -= {each.base for each in waiting}
        for module in sorted(waiting, key=lambda each: not each.image.is_dll):
            # Start-up code may load a DLL that is further down this list.
            if module.base not in self.started and (module.image.is_dll or with_process):
                self.started |= {module.base}
                self._attach(module, with_process)

    def waiting(self, modules: Iterable[PeModule]) -> list[PeModule]:
        """Those that `start` would start, in order."""
        order, seen = [], set(self.started)

        def visit(module: PeModule) -> None:
            if module.base not in seen:
                seen.add(module.base)
                for needed in self._linker.needs(module):
                    visit(needed)
                order.append(module)

        for module in modules:
            visit(module)
        return order

    def _attach(self, module: PeModule, with_process: bool) -> None:
        for callback in self._callbacks(module):
            self._call(callback, module.base, _PROCESS_ATTACH, 0)
        arguments = module.base, _PROCESS_ATTACH, int(with_process)
        # Windows looks at the low byte alone.
        if module.image.is_dll and module.entry and not self._call(module.entry, *arguments) & 0xFF:
            raise guest_fault(
                FaultKind.ABORT,
                f"the entry point of {module.name} reported failure. "
                "The last host calls may show what it missed.",
            )

    def _callbacks(self, module: PeModule) -> Iterator[int]:
        """Each is read when its turn comes, since an earlier one may write it."""
        directory = module.image.thread_data_offset
        table = directory and self._machine.read_u32(module.base + directory + 12)
        for number in count() if table else ():
            if not (callback := self._machine.read_u32(table + 4 * number)):
                return
            if number == limits.TLS_CALLBACKS:
                detail = f"{module.name} has more than {limits.TLS_CALLBACKS:,} TLS callbacks."
                raise guest_fault(FaultKind.HOST_LIMIT, f"{detail} It is damaged or packed.")
            yield callback
