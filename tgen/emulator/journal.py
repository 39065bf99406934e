"""What was done on a faster engine since the last restore, so that Unicorn can repeat it."""

import time
from collections.abc import Callable
from typing import Any

from tgen.limits import MIB

Step = Callable[[], Any]

_MOST_BYTES = 64 * MIB
_BYTES_A_STEP = 1024
_UNICORN_SLOWDOWN = 20
"""A low estimate: a replay that turns out slower is stopped at its own time limit."""


class Journal:
    def __init__(self, rewind: Callable[[], None]) -> None:
        self.rewind = rewind
        """Puts Unicorn where the steps began."""
        self.steps: list[Step] | None = []
        """None once they cannot be repeated."""
        self._seconds = 0.0
        self._bytes = 0

    def run(self, step: Step, size: int) -> Any:
        self._bytes += size + _BYTES_A_STEP
        if self._bytes > _MOST_BYTES:
            self.steps = None
        if self.steps is not None:
            self.steps.append(step)
        started = time.monotonic()
        try:
            return step()
        finally:
            self._seconds += time.monotonic() - started

    def replays_within(self, seconds: float) -> bool:
        return self.steps is not None and self._seconds * _UNICORN_SLOWDOWN < seconds
