"""The thread on which translated code runs.

On a thread of its own, the code has a large stack on any host, and its calls can stay open while
the caller's thread serves a shim. That thread also keeps the time, and is free to take Ctrl-C.
"""

import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue

from tgen.emulator.engines.wasm.runtime.compiler import STACK_BYTES
from tgen.limits import MIB

_FOR_THE_HOST = 4 * MIB
_starting = threading.Lock()


class Runner:
    """Each `start` and each `resume` leads to one event: the work's end, or its pause."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work = work
        self._orders: SimpleQueue[bool] = SimpleQueue()
        self._events: SimpleQueue[tuple[bool, BaseException | None]] = SimpleQueue()
        self.thread = threading.Thread(target=self._serve, name="tgen-wasm", daemon=True)
        with _starting:
            usual = threading.stack_size(STACK_BYTES + _FOR_THE_HOST)
            try:
                self.thread.start()
            finally:
                threading.stack_size(usual)

    def start(self) -> None:
        """Begin the work anew, on top of any that is paused."""
        self._orders.put(True)

    def resume(self) -> None:
        """Go on with the last work that paused. If there is none, the thread ends."""
        self._orders.put(False)

    def wait(self, seconds: float | None) -> tuple[bool, BaseException | None] | None:
        """Whether the work only paused, and what it raised; or None if it is still running."""
        try:
            return self._events.get(timeout=seconds)
        except Empty:
            return None

    def pause(self) -> None:
        """For the work itself to call."""
        self._events.put((True, None))
        self._serve()

    def _serve(self) -> None:
        while self._orders.get():
            try:
                self._work()
            except BaseException as error:
                self._events.put((False, error))
            else:
                self._events.put((False, None))
