"""The system calls that generators make. Each is `sys_` and its name, and fails with -errno."""

from tgen import limits
from tgen.emulator.dumped.services import NOW, Services, lock_held, unserved
from tgen.emulator.images.dump import Dump
from tgen.emulator.linux.open_files import OpenFiles
from tgen.emulator.memory.regions import DATA, PAGE, Protection, round_up
from tgen.emulator.view import MachineControl

_NO_FILE, _AGAIN, _NO_MEMORY, _INVALID = -2, -11, -12, -22
_FIXED, _ANONYMOUS, _BELOW_2_GIB, _FIXED_IF_FREE = 0x10, 0x20, 0x40, 0x10_0000
_MAY_MOVE = 1
_DISCARDING = (4, 9, 24)  # MADV_DONTNEED, MADV_REMOVE and MADV_DONTNEED_LOCKED
_FUTEX_FLAGS, _WAITS, _WAKES = 0x180, (0, 9), (1, 3, 4, 10)
_LOCKS = (6, 13)  # with priority inheritance, which reach the kernel only if they are held


class SystemCalls:
    def __init__(self, machine: MachineControl, services: Services, dump: Dump) -> None:
        self._machine, self._services, self._dump = machine, services, dump
        self._has_break, self._files = True, OpenFiles(machine, dump.contents.files)

    def save(self) -> tuple[bool, dict[int, int]]:
        return self._has_break, self._files.positions

    def load(self, saved: tuple[bool, dict[int, int]], /) -> None:
        self._has_break, self._files.positions = saved

    # Memory. Pages keep the access that they have, so one that is taken away is not enforced.

    def sys_mmap(self, address: int, size: int, protection: int, flags: int) -> int:
        if not flags & _ANONYMOUS:
            raise unserved("mmap on a file")
        if protection & Protection.EXECUTE or flags & (_BELOW_2_GIB | _FIXED_IF_FREE):
            raise unserved("mmap for code, or for a place of its own choice")
        if not size or (flags & _FIXED and address % PAGE):
            return _INVALID
        if not flags & _FIXED:
            return self._services.reserve(size)
        end = round_up(address + size)
        if not self._services.allows(address, end, DATA):
            raise unserved("mmap for a place of its own choice")
        if address in self._machine.heap:
            self._services.take(address, end)
        else:
            self._services.discard(address, end)
        return address

    sys_mmap2 = sys_mmap

    def sys_munmap(self, address: int, size: int) -> int:
        if address % PAGE or not size:
            return _INVALID
        self._services.release(address, round_up(address + size))
        return 0

    def sys_mremap(self, address: int, old_size: int, size: int, flags: int) -> int:
        if flags & ~_MAY_MOVE or not old_size:
            raise unserved("mremap for a place of its own choice")
        old_end, end, services = (
            round_up(address + old_size),
            round_up(address + size),
            self._services,
        )
        if end <= old_end:
            services.release(end, old_end)
        elif address in self._machine.heap and services.is_free(old_end, end):
            services.take(old_end, end)
        elif flags & _MAY_MOVE:
            moved = services.reserve(size)
            self._machine.write(moved, self._machine.read(address, old_end - address))
            services.release(address, old_end)
            return moved
        else:
            return _NO_MEMORY
        return address

    def sys_mprotect(self, address: int, size: int, protection: int) -> int:
        end = round_up(address + size)
        if not self._services.allows(address, end, Protection(0)):
            return _NO_MEMORY
        if not self._services.allows(address, end, Protection(protection & 7)):
            raise unserved("mprotect to write to code or to run data")
        return 0

    def sys_madvise(self, address: int, size: int, advice: int) -> int:
        if advice in _DISCARDING:
            if not self._services.allows(address, end := round_up(address + size), DATA):
                raise unserved("madvise on pages that it cannot write")
            self._services.discard(address, end)
        return 0

    def sys_brk(self, wanted: int) -> int:
        """The break stays where it is, so `malloc` turns to mmap.

        A dump does not say where that is. But `malloc` asks for a place in the old heap or just
        above it, and keeps the break at the end of a page. If it asks for 0, it has no heap yet.
        """
        self._has_break &= wanted > 0
        segments = self._dump.contents.segments if self._has_break else ()
        heaps = (each for each in segments if each.start < wanted and each.protection == DATA)
        return max((each.start + each.size for each in heaps), default=0)

    def sys_openat(self, folder: int, path: int) -> int:
        """`free` asks for this file before it first shrinks a thread's heap, and can do without."""
        if self._machine.read_string(path) != b"/proc/sys/vm/overcommit_memory":
            raise unserved("openat")
        return _NO_FILE

    # Files that the dump holds

    def sys_read(self, descriptor: int, to: int, size: int) -> int:
        return self._files.read(descriptor, to, size)

    def sys_pread64(self, descriptor: int, to: int, size: int, position: int, high: int) -> int:
        is_split = self._dump.contents.bits == 32
        return self._files.read(descriptor, to, size, position | high * is_split << 32)

    def sys_lseek(self, descriptor: int, offset: int, whence: int) -> int:
        return self._files.seek(descriptor, _signed(offset, self._dump.contents.bits), whence)

    def sys__llseek(self, descriptor: int, high: int, low: int, to: int, whence: int) -> int:
        if (position := self._files.seek(descriptor, _signed(high << 32 | low, 64), whence)) >= 0:
            self._machine.write(to, (position % 2**64).to_bytes(8, "little"))
        return min(position, 0)

    # Time and randomness

    def sys_clock_gettime(self, clock: int, to: int) -> int:
        return self._write_words(to, NOW, 0)

    def sys_clock_gettime64(self, clock: int, to: int) -> int:
        self._machine.write(to, NOW.to_bytes(16, "little"))
        return 0

    def sys_clock_getres(self, clock: int, to: int) -> int:
        return self._write_words(to, 0, 1)

    def sys_gettimeofday(self, to: int, zone: int) -> int:
        if zone:
            self._machine.write(zone, bytes(8))
        return self._write_words(to, NOW, 0)

    def sys_time(self, to: int) -> int:
        return self._write_words(to, NOW) + NOW

    def sys_getrandom(self, to: int, size: int) -> int:
        self._machine.write(to, data := self._services.random(min(size, 32 * limits.MIB)))
        return len(data)

    def _write_words(self, to: int, *words: int) -> int:
        if to:
            self._machine.write(to, b"".join(map(self._machine.abi.pack, words)))
        return 0

    # Locks

    def sys_futex(self, address: int, operation: int, value: int) -> int:
        operation = operation % 2**32 & ~_FUTEX_FLAGS
        if operation in _WAKES:
            return 0
        if operation in _WAITS and self._machine.read_u32(address) != value % 2**32:
            return _AGAIN
        raise lock_held() if operation in _WAITS + _LOCKS else unserved(f"futex {operation}")

    sys_futex_time64 = sys_futex


def _signed(number: int, bits: int) -> int:
    return number - (number >> bits - 1 << bits)
