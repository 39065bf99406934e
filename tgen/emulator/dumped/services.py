"""Memory, time and randomness for a dump, whatever its system. None of it reaches the host's."""

import hashlib

from tgen.emulator.faults import FaultKind, GuestFault, guest_fault, heap_exhausted
from tgen.emulator.memory.page_map import PageMap, gaps
from tgen.emulator.memory.pages import zero
from tgen.emulator.memory.regions import PAGE, Protection, Region, round_up
from tgen.emulator.view import MachineControl

NOW = 1_372_723_200
"""Seconds since 1970. The clock stands still, at the same time as a PE file's."""
_SMALL, _ALIGNMENT = 16 * PAGE, 16


class Services:
    """New pages come from `heap`, which is mapped from the start, so no engine has to change."""

    def __init__(self, machine: MachineControl, heap: Region) -> None:
        self._machine, self._heap = machine, heap
        self.load((PageMap(), heap.start, range(0), 0))

    def save(self) -> tuple[PageMap, int, range, int]:
        return self.pages, self._untouched, self._spare, self._draws

    def load(self, saved: tuple[PageMap, int, range, int], /) -> None:
        self.pages, self._untouched, self._spare, self._draws = saved

    def reserve(self, size: int, step: int = PAGE) -> int:
        """Zeroed pages, from a multiple of `step` on."""
        for low, high in self.pages.free(self._heap.start, self._heap.end):
            if (end := (start := round_up(low, step)) + round_up(size)) <= high:
                self.take(start, end)
                return start
        raise heap_exhausted(size, self._heap.size)

    def take(self, start: int, end: int) -> None:
        """Pages of the heap, in place of whatever was there."""
        self.pages = self.pages.reserve(start, end, 0)
        zero(self._machine.unchecked, start, min(end, self._untouched))
        self._untouched = max(end, self._untouched)

    def is_free(self, start: int, end: int) -> bool:
        return start in self._heap and end <= self._heap.end and not self.pages.within(start, end)

    def release(self, start: int, end: int) -> None:
        """The dump's own pages are never given out again."""
        self.pages = self.pages.release(start, end)

    def allocate(self, size: int) -> int:
        """As `reserve`, but small blocks share pages."""
        size = round_up(max(size, 1), _ALIGNMENT)
        if size > len(self._spare):
            start = self.reserve(room := max(size, _SMALL))
            self._spare = range(start, start + room)
        address, self._spare = self._spare.start, self._spare[size:]
        return address

    def allows(self, start: int, end: int, wanted: Protection) -> bool:
        fitting = (each for each in self._machine.regions if wanted in each.protection)
        return not any(gaps(((each.start, each.end) for each in fitting), start, end))

    def discard(self, start: int, end: int) -> None:
        zero(self._machine.unchecked, start, end)

    def random(self, size: int) -> bytes:
        self._draws += 1
        return hashlib.shake_128(self._draws.to_bytes(8, "little")).digest(size)


def unserved(call: str) -> GuestFault:
    return guest_fault(
        FaultKind.SYSTEM_CALL,
        f"the guest called {call}, and a dump gets only memory, time, randomness and free locks. "
        "Replace or patch the function that asks ([replace] or [[patch]] in a profile).",
    )


def lock_held() -> GuestFault:
    return guest_fault(
        FaultKind.LOCK_HELD,
        "the guest waited for a lock that another thread held when the dump was taken, or for "
        "that thread's work. Only one thread runs. Dump the game again, while it is idle.",
    )
