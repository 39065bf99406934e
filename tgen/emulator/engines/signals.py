"""Keeping Ctrl-C out of the hooks that an engine calls during a run.

Python handles a signal at its next instruction, which during a run is the first of a hook. ctypes
then drops the exception, the hook never stops the guest, and it runs on past its return address.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def signals_postponed() -> Iterator[None]:
    """Run Python's handlers for SIGINT and SIGTERM only once the block has ended."""
    arrived: list[int] = []
    try:
        with ExitStack() as afterwards:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    if callable(signal.getsignal(number)):
                        handler = signal.signal(number, lambda number, _: arrived.append(number))
                        afterwards.callback(signal.signal, number, handler)
            yield
    finally:
        for postponed in arrived:
            signal.raise_signal(postponed)
