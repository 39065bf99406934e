"""One worker process, from both ends: the parent's handle, and the loop that the child runs.

Workers are plain subprocesses. `multiprocessing` would run the user's script again in each of
them, or fork a process that has threads.
"""

import ctypes
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Hashable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from tgen.errors import TgenError
from tgen.world import booted
from tgen.world.errors import WorkerError

START_SECONDS = 120.0
_TICK_SECONDS = 0.25
_PR_SET_PDEATHSIG = 1


class WorkerDiedError(Exception):
    pass


class WorkerHungError(Exception):
    pass


class Worker:
    """Start it from a thread that outlives it: on Linux it dies with that thread."""

    def __init__(self, nice: int) -> None:
        # The child imports what the parent would. Its parallelism is the pool's, not NumPy's.
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path),
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        # In a group of its own, it misses the terminal's Ctrl-C. The parent decides what stops.
        options: dict[str, Any] = {"process_group": 0}
        if sys.platform == "win32":
            lower = subprocess.BELOW_NORMAL_PRIORITY_CLASS if nice else 0
            options = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | lower}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as worker; worker.serve({nice})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            **options,
        )
        self.booted: tuple[Hashable, ...] = ()
        """The generators that it holds, as of its last answer."""
        self._started = False
        self._hung = False
        self._closed = threading.Event()
        self._ticks = 0
        self._last_tick = math.inf
        threading.Thread(target=self._keep_time, name="tgen-clock", daemon=True).start()

    def call(self, message: bytes, seconds: float) -> tuple[Any, BaseException | None]:
        """Run a pickled (function, arguments) there, and give its result or its exception."""
        if not self._started:
            self._exchange(None, START_SECONDS)
            self._started = True
        result, error, self.booted = pickle.loads(self._exchange(message, seconds))
        return result, error

    def is_alive(self) -> bool:
        return not self._hung and self._process.poll() is None

    def kill(self) -> None:
        """Safe from any thread."""
        self._process.kill()

    def close(self) -> None:
        self._closed.set()
        self.kill()
        self._process.wait()
        for pipe in self._pipes():
            with suppress(OSError):
                pipe.close()

    def _pipes(self) -> tuple[IO[bytes], IO[bytes]]:
        assert self._process.stdin and self._process.stdout
        return self._process.stdin, self._process.stdout

    def _exchange(self, message: bytes | None, seconds: float) -> bytes:
        to_worker, from_worker = self._pipes()
        self._last_tick = self._ticks + 1 + seconds / _TICK_SECONDS
        try:
            if message is not None:
                _send(to_worker, message)
            return _receive(from_worker)
        except (OSError, EOFError):
            self.close()
            if self._hung:
                raise WorkerHungError(f"no answer in {seconds:g} s") from None
            raise WorkerDiedError(_ending(self._process.returncode)) from None
        finally:
            self._last_tick = math.inf

    def _keep_time(self) -> None:
        """Counting ticks leaves out the time for which the parent itself was suspended."""
        while not self._closed.wait(_TICK_SECONDS):
            self._ticks += 1
            if self._ticks > self._last_tick:
                self._hung = True
                self.kill()


def serve(nice: int) -> None:
    """The child's main function."""
    # The pipes move to private descriptors, so that a stray print cannot corrupt them.
    from_parent, to_parent = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "r+b") as nowhere:
        os.dup2(nowhere.fileno(), 0)
        os.dup2(2 if sys.stderr else nowhere.fileno(), 1)
    if sys.platform == "linux":
        # Works even when no thread of ours can run. Elsewhere the end of the pipe does it.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if nice and hasattr(os, "nice"):
        os.nice(nice)

    inbox: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(from_parent, inbox.put), daemon=True).start()
    with suppress(OSError):
        _send(to_parent, b"ready")
        while True:
            _send(to_parent, _answer(inbox.get()))
    os._exit(0)


def _listen(from_parent: IO[bytes], deliver: Callable[[bytes], None]) -> None:
    with suppress(OSError, EOFError):
        while True:
            deliver(_receive(from_parent))
    os._exit(0)  # The parent is gone, however it went.


def _answer(message: bytes) -> bytes:
    try:
        function, arguments = pickle.loads(message)
        return pickle.dumps((function(*arguments), None, booted.names()))
    except (TgenError, OSError, MemoryError) as error:
        return pickle.dumps((None, error, booted.names()))
    except Exception as error:
        # Other libraries' exceptions may not survive pickling.
        failure = WorkerError(
            f"A worker failed with {type(error).__name__}: {error}. This is a bug in tgen."
        )
        failure.add_note(traceback.format_exc())
        return pickle.dumps((None, failure, booted.names()))


def _send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8, "little") + message)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    head = pipe.read(8)
    size = int.from_bytes(head, "little")
    message = pipe.read(size)
    if len(head) < 8 or len(message) < size:
        raise EOFError
    return message


def _ending(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
