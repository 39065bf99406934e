"""Starting and talking to the native engine's helper process (binaries/native/helper.c)."""

import ctypes
import os
import platform
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from enum import IntEnum
from typing import Any

from tgen.emulator.engines.protocol import EngineError
from tgen.files import bundled
from tgen.limits import MIB

_REQUEST = struct.Struct("<20Q")
OWN_ADDRESSES = range(0x6000_0000_0000, 0x6000_0010_0000)
_SYS_MEMFD_CREATE, _MFD_CLOEXEC = 319, 1
PATIENCE_SECONDS = 30.0
"""For an answer that involves no guest code; long, since a busy machine can starve the helper."""


class Request(IntEnum):
    MAP = 1
    CONFINE = 2
    DISCARD = 3
    READ = 4
    WRITE = 5
    RUN = 6


class Channel:
    """Requests out, bytes in. The helper shares its memory with the guest, so it may say
    anything: the parent alone decides how many bytes it reads, and for how long it waits.
    """

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._socket.settimeout(PATIENCE_SECONDS)
        self._unsent = bytearray()

    def queue(self, request: Request, *fields: int, data: bytes = b"") -> None:
        """Requests travel together when an answer is next awaited."""
        self._unsent += _REQUEST.pack(request, *fields, *[0] * (19 - len(fields))) + data
        if len(self._unsent) > MIB:
            self.flush()

    def flush(self) -> None:
        unsent, self._unsent = self._unsent, bytearray()
        try:
            if unsent:
                self._socket.sendall(unsent, getattr(socket, "MSG_NOSIGNAL", 0))
        except OSError as error:
            raise _lost() from error

    def answers_by(self, deadline: float) -> bool:
        self.flush()
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        while (left := deadline - time.monotonic()) > 0:
            if poll.poll(min(left, 3600) * 1000):
                return True
        return False

    def receive_into(self, buffer: memoryview) -> None:
        self.flush()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while buffer.nbytes:
            try:
                count = self._socket.recv_into(buffer)
            except OSError as error:
                raise _lost() from error
            if not count or time.monotonic() > deadline:
                raise _lost()
            buffer = buffer[count:]

    def receive(self, layout: struct.Struct) -> tuple[Any, ...]:
        data = bytearray(layout.size)
        self.receive_into(memoryview(data))
        return layout.unpack(data)

    def close(self) -> None:
        self._socket.close()


def _lost() -> EngineError:
    return EngineError(
        "The native engine's helper process ended or stopped answering. "
        "Try again; if it keeps happening, use --engine unicorn."
    )


def memory_file(name: str) -> int:
    if sys.platform != "linux" or platform.machine() != "x86_64":
        raise EngineError(f"it needs x86-64 Linux, not {platform.machine()} {platform.system()}")
    # By number: Pythons built for an old glibc, such as conda's, lack os.memfd_create.
    call, flags = ctypes.c_long(_SYS_MEMFD_CREATE), ctypes.c_long(_MFD_CLOEXEC)
    descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(call, name.encode(), flags)
    if descriptor < 0:
        raise EngineError(f"it cannot make a memory file ({os.strerror(ctypes.get_errno())})")
    return descriptor


class Helper(Channel):
    """The process gets its channel as descriptor 0 and the snapshot as 1, and `files`."""

    def __init__(self, snapshot: int, files: list[int]) -> None:
        ours, theirs = socket.socketpair()
        started: Future[subprocess.Popen[bytes]] = Future()
        with theirs:
            theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MIB)
            self._keeper = threading.Thread(
                target=_keep, args=(theirs.fileno(), snapshot, files, started), daemon=True
            )
            self._keeper.start()
            try:
                self.process = started.result()
            except OSError as error:
                ours.close()
                raise EngineError(f"its helper cannot start ({error.strerror})") from error
        super().__init__(ours)

    def interrupt(self) -> None:
        self.process.send_signal(signal.SIGALRM)

    def close(self) -> None:
        self.process.kill()
        self._keeper.join()
        super().close()


def _keep(
    channel: int, snapshot: int, files: list[int], started: Future[subprocess.Popen[bytes]]
) -> None:
    """Linux ends the helper with the *thread* that started it, so this one waits for it."""
    try:
        # Run from memory: a wheel may drop the file's execute bit, or lie on a noexec mount.
        with open(memory_file("tgen-helper"), "wb") as program:
            program.write(bundled("native", "helper.elf").read_bytes())
            program.flush()
            process = subprocess.Popen(
                ["tgen-helper"],
                executable="/proc/self/fd/2",
                stdin=channel,
                stdout=snapshot,
                stderr=program,
                pass_fds=files,
                env={},
                cwd="/",
                process_group=0,  # Ctrl-C is the parent's to handle
            )
    except Exception as error:
        started.set_exception(error)
        return
    started.set_result(process)
    process.wait()
