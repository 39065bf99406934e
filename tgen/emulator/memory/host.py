"""Large blocks of the host's memory, which cost only as much as is touched.

Linux and macOS do that by themselves. Windows charges all committed memory against a limit for the
whole computer, touched or not, and a guest's heap exists several times over. So there the addresses
are only reserved, and a handler of faults, binaries/windows/on_touch.c, commits them as needed.
Such memory must be copied before it goes to a system call, which would fail and not fault.
"""

import ctypes
import mmap
import sys
import threading
import weakref

from tgen.emulator.memory.regions import PAGE
from tgen.files import bundled
from tgen.limits import MIB

if sys.platform != "win32":

    def zeros(size: int) -> memoryview:
        return memoryview(mmap.mmap(-1, size, access=mmap.ACCESS_COPY))

    def forget(start: int, end: int) -> None:
        """Only Windows keeps anything to forget."""

else:
    _COMMIT, _RESERVE, _RELEASE, _READ_WRITE = 0x1000, 0x2000, 0x8000, 0x04
    _LARGE = 4 * MIB
    _RANGES, _COUNT_SHIFT = 4096, 40  # as in on_touch.c

    _kernel32 = ctypes.WinDLL("kernel32")
    _kernel32.VirtualAlloc.restype = ctypes.c_void_p
    _handler = ctypes.CDLL(str(bundled("windows", "on_touch.dll")))
    _slots = (ctypes.c_uint64 * _RANGES).in_dll(_handler, "ranges")
    _ranges: dict[int, tuple[int, int]] = {}
    """What each slot in use holds."""
    _lock = threading.RLock()  # a block's finalizer may run at any point

    def zeros(size: int) -> memoryview:
        start = _allocate(None, size, _RESERVE)
        block = (ctypes.c_ubyte * size).from_address(start)
        weakref.finalize(block, _release, start, size).atexit = False
        if not commit_on_touch(start, start + size):
            _allocate(start, size, _COMMIT)
        return memoryview(block).cast("B")

    def commit_on_touch(start: int, end: int) -> bool:
        """Make reserved pages readable and writable, until `forget`. False if they are too few."""
        with _lock:
            # Half of the slots stay free for `forget`, which may have to split a range.
            if end - start < _LARGE or len(_ranges) >= _RANGES // 2 or not _handler.go_first():
                return False
            _add(start, end)
        return True

    def forget(start: int, end: int) -> None:
        """From now on, a fault at these addresses is a real one."""
        with _lock:
            for slot, (low, high) in list(_ranges.items()):
                if low < end and start < high:
                    _slots[slot] = 0
                    del _ranges[slot]
                    _add(low, start)
                    _add(end, high)

    def _add(start: int, end: int) -> None:
        if start < end:
            slot = next(slot for slot in range(_RANGES) if slot not in _ranges)
            _ranges[slot] = start, end
            _slots[slot] = start // PAGE | -((start - end) // PAGE) << _COUNT_SHIFT

    def _allocate(start: int | None, size: int, kind: int) -> int:
        place = ctypes.c_void_p(start), ctypes.c_size_t(size)
        if not (address := _kernel32.VirtualAlloc(*place, kind, _READ_WRITE)):
            raise MemoryError
        return int(address)

    def _release(start: int, size: int) -> None:
        forget(start, start + size)
        _kernel32.VirtualFree(ctypes.c_void_p(start), ctypes.c_size_t(0), _RELEASE)
