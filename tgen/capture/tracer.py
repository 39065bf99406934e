"""Starting a program under ptrace, and running it to a breakpoint. Use it from one thread."""

import ctypes
import functools
import os
import signal
import struct
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import IO, Self

from tgen.errors import TgenError

_ALL_THREADS = 0x4000_0000 | 0x2000_0000  # __WALL, and only this thread's own children
_OPTIONS = 0x1 | 0x8 | 0x10 | 0x10_0000  # mark system calls, follow threads and exec, die with us
_AT_SYSTEM_CALL, _EXEC_EVENT = signal.SIGTRAP | 0x80, 4
_ENTERING, _LEAVING = 1, 2
_TGKILL, _NO_NEW_PRIVILEGES = 234, 38
_I386 = 0x4000_0003
_OPENS = {False: {2: 1, 257: 2}, True: {5: 1, 295: 2}}
"""For 64 and 32 bits: open and openat, with the place of their flags among the arguments."""
_IP_AT = {68: 48, 216: 128}
"""In the registers, by their size."""


class Request(IntEnum):
    TRACE_ME = 0
    CONTINUE = 7
    TO_SYSTEM_CALL = 24
    SET_OPTIONS = 0x4200
    GET_REGISTERS = 0x4204
    SET_REGISTERS = 0x4205
    SYSTEM_CALL_INFO = 0x420E


class RegisterSet(IntEnum):
    GENERAL = 1
    FPU = 2
    FPU_OF_32_BITS = 0x46E6_2B7F
    SEGMENTS_OF_32_BITS = 0x200


class CaptureError(TgenError):
    """The game could not be run to its breakpoint and dumped."""


class EndedError(CaptureError):
    """The game ended, or its time did."""


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _ptrace(request: Request, thread: int, address: int = 0, data: int = 0) -> None:
    if _libc().ptrace(*map(ctypes.c_long, (request, thread, address, data))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _be_traced() -> None:
    # A setgid game would ignore the variables that keep glibc to routines that every engine has.
    _libc().prctl(*map(ctypes.c_long, (_NO_NEW_PRIVILEGES, 1, 0, 0, 0)))
    _ptrace(Request.TRACE_ME, 0)


class Tracer:
    """Between calls every thread is stopped. The game is killed after `seconds`, and on closing."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        folder: Path,
        log: IO[bytes],
        seconds: float,
        *,
        terminal: bool = False,
    ) -> None:
        # Nothing is ever typed, and the game's input stays open until it ends.
        self._keyboard, game_input = os.openpty() if terminal else os.pipe()[::-1]
        try:
            self._game = subprocess.Popen(
                command,
                env=environment,
                cwd=folder,
                stdin=game_input,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=_be_traced,
            )
        except OSError as error:
            os.close(self._keyboard)
            raise CaptureError(f"Cannot start {command[0]}: {error.strerror}.") from None
        except subprocess.SubprocessError:
            os.close(self._keyboard)
            raise CaptureError(
                "Linux does not let tgen trace the game. In a container, add the capability "
                "SYS_PTRACE; elsewhere, see /proc/sys/kernel/yama/ptrace_scope."
            ) from None
        finally:
            os.close(game_input)
        self.process = self._game.pid
        self.files_read: set[str] = set()
        self.stopped: dict[int, int] = {self.process: 0}
        """Each thread, with the signal that it is still to get."""
        self._opening: set[int] = set()
        self._seconds, self._has_ended = seconds, False
        self._timer = threading.Timer(seconds, self._kill)
        self._timer.start()
        os.waitpid(self.process, _ALL_THREADS)
        _ptrace(Request.SET_OPTIONS, self.process, 0, _OPTIONS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self._kill()
        with suppress(EndedError):
            while not self._has_ended:
                self._wait()
        self._game.returncode = 0  # it has been waited for
        os.close(self._keyboard)

    def _kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process, signal.SIGKILL)

    def read(self, address: int, size: int) -> bytes:
        with open(f"/proc/{self.process}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), size, address)

    def write(self, address: int, data: bytes) -> None:
        with open(f"/proc/{self.process}/mem", "wb", buffering=0) as memory:
            os.pwrite(memory.fileno(), data, address)

    def registers(
        self, thread: int, which: RegisterSet = RegisterSet.GENERAL, size: int = 512
    ) -> bytes:
        """In the layout of the thread's own width."""
        return self._transfer(Request.GET_REGISTERS, thread, which, bytes(size))

    def _transfer(self, request: Request, thread: int, which: RegisterSet, data: bytes) -> bytes:
        buffer = ctypes.create_string_buffer(data, len(data))
        vector = (ctypes.c_size_t * 2)(ctypes.addressof(buffer), len(data))
        _ptrace(request, thread, which, ctypes.addressof(vector))
        return buffer.raw[: vector[1]]

    def run_to(self, address: int | None, *, notes_files: bool = True) -> int | None:
        """The first thread to arrive there; or None, if the process becomes another program."""
        covered = self.read(address, 1) if address else b""
        if address:
            self.write(address, b"\xcc")
        go = Request.TO_SYSTEM_CALL if notes_files else Request.CONTINUE
        while True:
            self._resume(go)
            thread, status = self._wait()
            if status >> 16 == _EXEC_EVENT:
                self.stopped = {self.process: 0}
                return None
            if self._note(thread, status, address):
                break
        self._stop_all(address)
        if address:
            self.write(address, covered)
        return thread

    def _resume(self, how: Request) -> None:
        while self.stopped:
            thread, pending = self.stopped.popitem()
            with suppress(ProcessLookupError):
                _ptrace(how, thread, 0, pending)

    def _stop_all(self, breakpoint_at: int | None) -> None:
        asked = set[int]()
        while running := self._threads() - self.stopped.keys():
            for thread in running - asked:
                _libc().syscall(
                    *map(ctypes.c_long, (_TGKILL, self.process, thread, signal.SIGSTOP))
                )
            asked |= running
            self._note(*self._wait(or_exit=True), breakpoint_at)

    def _threads(self) -> set[int]:
        """Those that are alive."""
        found = set()
        for folder in Path(f"/proc/{self.process}/task").iterdir():
            with suppress(OSError):
                if (folder / "stat").read_bytes().rpartition(b") ")[2][:1] not in b"ZX":
                    found.add(int(folder.name))
        return found

    def _wait(self, *, or_exit: bool = False) -> tuple[int, int]:
        while True:
            thread, status = os.waitpid(-self.process, _ALL_THREADS)
            if thread == self.process and not os.WIFSTOPPED(status):
                self._has_ended, code = True, os.waitstatus_to_exitcode(status)
                if code == -signal.SIGKILL and self._timer.finished.wait(0.1):
                    raise EndedError(f"was still running after {self._seconds:g} seconds")
                raise EndedError(f"ended with {'signal' if code < 0 else 'status'} {abs(code)}")
            if or_exit or os.WIFSTOPPED(status):
                return thread, status

    def _note(self, thread: int, status: int, breakpoint_at: int | None) -> bool:
        """Whether it stopped at the breakpoint, to which it is then put back."""
        if not os.WIFSTOPPED(status):
            return False
        number = os.WSTOPSIG(status)
        is_ours = status >> 16 or number in (signal.SIGSTOP, _AT_SYSTEM_CALL)
        self.stopped[thread] = 0 if is_ours else number
        with suppress(ProcessLookupError):
            if number == _AT_SYSTEM_CALL:
                self._note_system_call(thread)
            elif number == signal.SIGTRAP and not is_ours and breakpoint_at:
                data = bytearray(self.registers(thread))
                at, code = _IP_AT[len(data)], "<I" if len(data) == 68 else "<Q"
                if struct.unpack_from(code, data, at) == (breakpoint_at + 1,):
                    struct.pack_into(code, data, at, breakpoint_at)
                    self._transfer(Request.SET_REGISTERS, thread, RegisterSet.GENERAL, bytes(data))
                    self.stopped[thread] = 0
                    return True
        return False

    def _note_system_call(self, thread: int) -> None:
        buffer = ctypes.create_string_buffer(88)
        _ptrace(Request.SYSTEM_CALL_INFO, thread, len(buffer), ctypes.addressof(buffer))
        phase, cpu, value, *arguments = struct.unpack_from("<B3xI16xq6Q", buffer)
        if phase == _ENTERING:
            flags_at = _OPENS[cpu == _I386].get(value)
            is_reading = flags_at and arguments[flags_at] & os.O_ACCMODE != os.O_WRONLY
            (self._opening.add if is_reading else self._opening.discard)(thread)
        elif phase == _LEAVING and thread in self._opening and value >= 0:
            with suppress(OSError):
                self.files_read.add(os.readlink(f"/proc/{self.process}/fd/{value}"))
