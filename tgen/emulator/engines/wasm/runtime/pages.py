"""The host's pages behind the linear memory, and their protection.

wasmtime reserves the addresses, and relies on their protection in place of bounds checks. It takes
the memory to be 64 KiB long, and the rest is opened here, as far as it is used. So Windows is
charged for no more than the guest touches.
"""

import ctypes
import mmap
import sys
from pathlib import Path

from tgen.emulator.engines.protocol import EngineError
from tgen.emulator.memory import host as host_memory
from tgen.emulator.memory.regions import DATA, Protection

HOST_PAGE = mmap.PAGESIZE

if sys.platform == "win32":
    _COMMIT, _DECOMMIT = 0x1000, 0x4000
    _PROTECTIONS = {Protection.READ: 0x02, DATA: 0x04}
    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel32.VirtualAlloc.restype = ctypes.c_void_p

    def _protect(start: ctypes.c_void_p, size: ctypes.c_size_t, protection: Protection) -> None:
        first, end = start.value or 0, (start.value or 0) + size.value
        host_memory.forget(first, end)
        if protection == DATA and host_memory.commit_on_touch(first, end):
            return
        if protection:
            wanted, old = _PROTECTIONS[protection], ctypes.byref(ctypes.c_ulong())
            done = _kernel32.VirtualAlloc(start, size, _COMMIT, wanted)
            done = done and _kernel32.VirtualProtect(start, size, wanted, old)
        else:
            done = _kernel32.VirtualFree(start, size, _DECOMMIT)
        if not done:
            raise ctypes.WinError(ctypes.get_last_error())

    def map_file(start: int, size: int, path: Path, offset: int) -> bool:
        """Windows cannot map a file into addresses that are reserved already."""
        return False

else:
    import os

    _libc = ctypes.CDLL(None, use_errno=True)
    _libc.mmap.restype = ctypes.c_void_p
    _MAP_FIXED = 0x10  # on Linux, macOS and the BSDs

    def _protect(start: ctypes.c_void_p, size: ctypes.c_size_t, protection: Protection) -> None:
        if protection:
            failed = _libc.mprotect(start, size, int(protection))
        else:
            anew = mmap.MAP_PRIVATE | mmap.MAP_ANON | _MAP_FIXED
            failed = _libc.mmap(start, size, 0, anew, -1, ctypes.c_int64(0)) != start.value
        if failed:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    def map_file(start: int, size: int, path: Path, offset: int) -> bool:
        """Open pages become the file's, which all processes share until they are written."""
        if offset % HOST_PAGE:
            return False
        try:
            file = path.open("rb")
        except OSError:  # the guest's own mapping of it still holds the bytes
            return False
        with file:
            place = ctypes.c_void_p(start), ctypes.c_size_t(size)
            kind = mmap.MAP_PRIVATE | _MAP_FIXED
            if _libc.mmap(*place, int(DATA), kind, file.fileno(), ctypes.c_int64(offset)) != start:
                reason = os.strerror(ctypes.get_errno())
                raise EngineError(f"The wasm engine cannot map {path}: {reason}.")
        return True


def protect(start: int, end: int, protection: Protection) -> None:
    """Whole host pages. With no access they are given back, and are zeros when next opened."""
    try:
        _protect(ctypes.c_void_p(start), ctypes.c_size_t(end - start), protection & DATA)
    except OSError as error:
        size = f"{(end - start) >> 20:,} MiB"
        raise EngineError(f"The wasm engine cannot get {size} of memory: {error}.") from error
