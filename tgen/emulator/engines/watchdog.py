"""Interrupting a run at its deadline, at no cost until then."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Watchdog:
    """One sleeping thread serves all the runs that share a deadline."""

    def __init__(self, interrupt: Callable[[], None]) -> None:
        self._interrupt = interrupt
        self._lock = threading.Lock()
        self._deadline = math.inf
        self._dismissed = threading.Event()
        self._running = False

    @contextmanager
    def guard(self, deadline: float) -> Iterator[None]:
        """Enter this, check that the deadline has not yet passed, and then run."""
        with self._lock:
            self._running = True
            if deadline != self._deadline:
                self.dismiss()
                self._deadline, self._dismissed = deadline, threading.Event()
                if deadline != math.inf:
                    arguments = (deadline, self._dismissed)
                    threading.Thread(target=self._wait, args=arguments, daemon=True).start()
        try:
            yield
        finally:
            with self._lock:
                self._running = False

    def dismiss(self) -> None:
        self._dismissed.set()

    def _wait(self, deadline: float, dismissed: threading.Event) -> None:
        # An interrupt just before a run starts is lost, so repeat it until the run ends.
        while not dismissed.wait(min(max(deadline - time.monotonic(), 0.005), 3600)):
            with self._lock:
                if time.monotonic() < deadline:
                    continue
                if dismissed.is_set() or not self._running:
                    return
                self._interrupt()
