"""The parent's handle on one worker process.

Workers are plain subprocesses. `multiprocessing` would run the user's script again in each of
them, or fork a process that has threads; asyncio's own subprocesses depend on the user's policy.
"""

import asyncio
import math
import os
import subprocess
import sys
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from tgen.workers import answers, child
from tgen.workers.secrecy import needed_variables

START_SECONDS = 120.0
_TICK_SECONDS = 0.25
_BUFFER_BYTES = 1 << 24
_MAIN = f"import sys; sys.path[:0] = sys.argv[2:]; from {child.__name__} import serve; "
_MAIN += "serve(int(sys.argv[1]))"


class WorkerDiedError(Exception):
    pass


class WorkerHungError(Exception):
    pass


class Worker:
    """Start it from a thread that outlives it: on Linux it dies with that thread."""

    def __init__(self, nice: int, *, trusted: bool = False) -> None:
        # In a group of its own, it misses the terminal's Ctrl-C. The parent decides what stops.
        options: dict[str, Any]
        if sys.platform == "win32":
            from asyncio.windows_utils import Popen  # Its pipes can be awaited.

            lower = subprocess.BELOW_NORMAL_PRIORITY_CLASS if nice else 0
            options = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | lower, "bufsize": 0}
        else:
            Popen, options = subprocess.Popen, {"process_group": 0}
        variables = os.environ.copy() if trusted else needed_variables()
        self._process = Popen(
            [sys.executable, "-P", "-c", _MAIN, str(nice), *_import_path()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Its parallelism is the pool's, not NumPy's.
            env=variables | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            **options,
        )
        self.residents: tuple[Hashable, ...] = ()
        """What it keeps, as of its last answer."""
        self._answers = asyncio.StreamReader(_BUFFER_BYTES)
        self._pipes: list[Any] = []

    async def call(self, message: bytes, seconds: float) -> tuple[Any, BaseException | None]:
        """Run a pickled (function, resident's name) there; give its result or its exception."""
        if not self._pipes:
            await self._in_time(asyncio.create_task(self._connect()), START_SECONDS)
        self._pipes[0].write(child.LENGTH.pack(len(message)) + message)
        answer = await self._in_time(asyncio.create_task(self._receive()), seconds)
        try:
            match answers.decode(answer):
                case (result, None | Exception() as error, tuple(residents)):
                    self.residents = residents
                    return result, error
            cause = "it has the wrong form"
        except answers.UnreadableAnswerError as unreadable:
            cause = str(unreadable)
        raise WorkerDiedError(f"gave an answer that cannot be read ({cause})")

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in self._pipes or filter(None, (self._process.stdin, self._process.stdout)):
            pipe.close()

    async def _connect(self) -> bytes:
        loop, process = asyncio.get_running_loop(), self._process
        reader = asyncio.StreamReaderProtocol(self._answers)
        self._pipes.append((await loop.connect_write_pipe(asyncio.Protocol, process.stdin))[0])
        self._pipes.append((await loop.connect_read_pipe(lambda: reader, process.stdout))[0])
        return await self._answers.readuntil(child.READY)

    async def _receive(self) -> bytes:
        (length,) = child.LENGTH.unpack(await self._answers.readexactly(child.LENGTH.size))
        return await self._answers.readexactly(length)

    async def _in_time(self, reading: asyncio.Task[bytes], seconds: float) -> bytes:
        # Counting ticks leaves out the time for which the parent itself was suspended.
        for _ in range(1 + math.ceil(seconds / _TICK_SECONDS)):
            if (await asyncio.wait([reading], timeout=_TICK_SECONDS))[0]:
                break
        else:
            reading.cancel()
            raise WorkerHungError(f"no answer in {seconds:g} s")
        try:
            return reading.result()
        except (OSError, EOFError):
            self.close()
            raise WorkerDiedError(_ending(self._process.returncode)) from None


def _ending(status: int) -> str:
    if status < 0:
        return f"was killed by signal {-status}"
    # Windows gives the code of the exception that ended it.
    return f"crashed with code {status:#x}" if status >> 31 else f"exited with status {status}"


def _import_path() -> list[str]:
    """The parent's, but for the current folder, where a stray numpy.py would be imported."""
    home, here = Path(__file__).resolve().parents[2], Path.cwd().resolve()
    folders = (Path(entry).resolve() for entry in sys.path)
    return [str(folder) for folder in folders if folder != here or folder == home]
