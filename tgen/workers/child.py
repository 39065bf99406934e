"""What runs in a worker process: a loop that answers calls, and what it keeps between them."""

import ctypes
import os
import pickle
import random
import signal
import struct
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from tgen.errors import TgenError, WorkerError
from tgen.workers import answers
from tgen.workers.secrecy import shut_out_other_processes

READY = b"\0tgen worker ready\n"
"""Ends whatever Python printed while it started. After it come messages, each after its LENGTH."""
LENGTH = struct.Struct("<Q")
_PR_SET_PDEATHSIG = 1

_generators: dict[Hashable, Any] = {}  # The least recently used comes first.
_models: dict[Hashable, Any] = {}
_evicted = deque[Hashable](maxlen=64)


def keep(name: Hashable, make: Callable[[], Any], most_generators: int | None) -> None:
    """Make a resident: a generator, or with no limit a model. If that fails, nothing is evicted."""
    made = make()
    while most_generators and len(_generators) >= most_generators:
        # Seeds that take turns would each evict the very next one, if the oldest always went.
        names = list(_generators)
        _evicted.append(random.choice(names) if name in _evicted else names[0])
        _generators.pop(_evicted[-1]).close()
    (_generators if most_generators else _models)[name] = made


def residents() -> tuple[Hashable, ...]:
    return (*_generators, *_models)


def serve(nice: int) -> None:
    """The process's main function."""
    # The pipes move to private descriptors, so that a stray print cannot corrupt them.
    from_parent, to_parent = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "r+b") as nowhere:
        os.dup2(nowhere.fileno(), 0)
        os.dup2(2 if sys.stderr else nowhere.fileno(), 1)
    if sys.platform == "linux":
        # Works even when no thread of ours can run. Elsewhere the end of the pipe does it.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    shut_out_other_processes()
    if nice and hasattr(os, "nice"):
        os.nice(nice)
    random.seed(0)

    inbox: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(from_parent, inbox.put), daemon=True).start()
    with suppress(OSError):
        to_parent.write(READY)
        while True:
            to_parent.flush()
            answer = _answer(inbox.get())
            to_parent.writelines([LENGTH.pack(len(answer)), answer])
            del answer
    os._exit(0)


def _listen(from_parent: IO[bytes], deliver: Callable[[bytes], None]) -> None:
    with suppress(OSError, struct.error):
        while True:
            deliver(from_parent.read(*LENGTH.unpack(from_parent.read(LENGTH.size))))
    os._exit(0)  # The parent is gone, however it went.


def _answer(message: bytes) -> bytes:
    try:
        try:
            return answers.encode((_call(*pickle.loads(message)), None, residents()))
        except answers.ERRORS as error:
            return answers.encode((None, error, residents()))
    except Exception as error:
        failure = WorkerError(
            f"A worker failed with {type(error).__name__}: {error}. This is a bug in tgen."
        )
        failure.add_note(traceback.format_exc())
        return answers.encode((None, failure, residents()))


def _call(function: Callable[..., Any], name: Hashable) -> Any:
    if name is None:
        return function()
    if name in _models:
        return function(_models[name])
    _generators[name] = _generators.pop(name)
    try:
        return function(_generators[name])
    except TgenError:
        raise  # The next restore undoes it.
    except Exception:
        _generators.pop(name).close()
        raise
