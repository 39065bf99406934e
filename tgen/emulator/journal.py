"""What was done since the last restore, so that Unicorn can repeat a native run."""

import time
from collections.abc import Callable
from typing import Any

from tgen.limits import MIB

_MOST_BYTES = 64 * MIB
_BYTES_A_STEP = 1024


class Journal:
    def __init__(self) -> None:
        self.steps: list[Callable[[], Any]] = []
        self.seconds = 0.0
        """How long the steps took."""
        self._bytes = 0

    @property
    def whole(self) -> bool:
        """False once it has outgrown its memory and dropped its steps."""
        return self._bytes <= _MOST_BYTES

    def run(self, step: Callable[[], Any], size: int) -> Any:
        self._bytes += size + _BYTES_A_STEP
        if self.whole:
            self.steps.append(step)
        else:
            self.steps.clear()
        started = time.monotonic()
        try:
            return step()
        finally:
            self.seconds += time.monotonic() - started
