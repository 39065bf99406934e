"""What was done on a faster engine, so that Unicorn can repeat it and explain a fault."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from tgen.emulator.faults import CPU_FAULTS, FaultKind, GuestFault
from tgen.limits import MIB

Step = Callable[[], Any]

_MOST_BYTES = 64 * MIB
_BYTES_A_STEP = 1024
_REPLAY_SECONDS = 10.0
_UNICORN_SLOWDOWN = 20
"""A low estimate: a replay that turns out slower is stopped at its own time limit."""


class Journal:
    """`rewind` puts Unicorn where the steps began, and gives what undoes that."""

    def __init__(self, rewind: Callable[[], Step]) -> None:
        self._rewind = rewind
        self._steps: list[Step] = []
        self._seconds = 0.0
        self._bytes = 0

    def run(self, step: Step, size: int) -> Any:
        self._bytes += size + _BYTES_A_STEP
        if self._bytes <= _MOST_BYTES:
            self._steps.append(step)
        started = time.monotonic()
        try:
            return step()
        finally:
            self._seconds += time.monotonic() - started

    def replay(
        self,
        fault: GuestFault,
        deadline: float,
        limit: Callable[[float], AbstractContextManager[None]],
    ) -> Any:
        """The last step's result or fault under Unicorn, which stands even if it does not fault.

        If Unicorn falls short, the first fault stands, and the machine is as that left it.
        """
        allowed = min(_REPLAY_SECONDS, deadline - time.monotonic())
        is_quick = self._bytes <= _MOST_BYTES and self._seconds * _UNICORN_SLOWDOWN < allowed
        # What another engine refuses, Unicorn may get wrong with no fault.
        if fault.kind not in CPU_FAULTS or fault.refused or not is_quick:
            self._bytes, self._steps = _MOST_BYTES, []
            raise fault
        undo = self._rewind()
        try:
            with limit(allowed):
                return [step() for step in self._steps][-1]
        except GuestFault as replayed:
            if replayed.kind != FaultKind.TIMEOUT and not replayed.refused:
                raise replayed from None
        undo()
        raise fault
