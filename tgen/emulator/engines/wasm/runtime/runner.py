"""The thread on which translated code runs.

On a thread of its own, the code has a large stack on any host, and its calls can stay open while
the caller's thread serves a shim. That thread also keeps the time, and is free to take Ctrl-C.
"""

import threading
from collections.abc import Callable
from enum import Enum, auto
from queue import SimpleQueue

from tgen.emulator.engines.wasm.runtime.compiler import STACK_BYTES
from tgen.limits import MIB

_FOR_THE_HOST = 4 * MIB
_starting = threading.Lock()


class Order(Enum):
    START = auto()  # the work anew, on top of any that is paused
    RESUME = auto()  # the last work that paused; if there is none, the thread ends
    NOTHING = auto()  # its reply says that the orders before it are done


Reply = SimpleQueue[BaseException | None]
"""Gets one item once the work has ended or paused: what it raised, if anything."""


class Runner:
    def __init__(self, work: Callable[[], None]) -> None:
        self._work = work
        self._orders: SimpleQueue[tuple[Order, Reply]] = SimpleQueue()
        self.thread = threading.Thread(target=self._serve, name="tgen-wasm", daemon=True)
        with _starting:
            usual = threading.stack_size(STACK_BYTES + _FOR_THE_HOST)
            try:
                self.thread.start()
            finally:
                threading.stack_size(usual)

    def give(self, order: Order) -> Reply:
        """Each has a reply of its own, so one that Ctrl-C leaves unread does no harm."""
        reply: Reply = SimpleQueue()
        self._orders.put((order, reply))
        return reply

    def pause(self) -> None:
        """For the work itself to call."""
        self._reply.put(None)
        self._serve()

    def _serve(self) -> None:
        while True:
            order, self._reply = self._orders.get()
            if order is Order.RESUME:
                return
            try:
                if order is Order.START:
                    self._work()
            except BaseException as error:
                self._reply.put(error)
            else:
                self._reply.put(None)
