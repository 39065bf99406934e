"""A dump of a running game as a guest."""

import os
from functools import partial
from pathlib import Path

from tgen import limits
from tgen.emulator.dumped.process import DumpProcess
from tgen.emulator.guest import Guest
from tgen.emulator.images.dump import Dump, Thread
from tgen.emulator.images.dump_files import open_dump
from tgen.emulator.linux.process import LinuxDump
from tgen.emulator.windows.dump_process import WindowsDump
from tgen.errors import InputError

PROCESSES: dict[str, type[DumpProcess]] = {"linux": LinuxDump, "windows": WindowsDump}


class DumpMachine(Guest[DumpProcess]):
    """`thread` is an id, by default that of the thread which stopped, or else of the first.

    The heap holds what the game asks of its system from now on, and what `alloc` gives.
    """

    def __init__(
        self,
        dump: Dump | str | os.PathLike[str],
        *,
        thread: int | None = None,
        heap_size: int | None = None,
        stack_size: int = 8 * limits.MIB,
    ) -> None:
        dump = dump if isinstance(dump, Dump) else open_dump(Path(dump))
        usual = limits.HEAP_BYTES if dump.contents.bits == 64 else 256 * limits.MIB
        super().__init__(
            partial(
                PROCESSES[dump.contents.system],
                dump=dump,
                thread=choose_thread(dump, thread),
                heap_size=heap_size or usual,
                stack_size=stack_size,
            )
        )


def choose_thread(dump: Dump, wanted: int | None) -> Thread:
    threads = dump.contents.threads
    thread = next((each for each in threads if wanted in (None, each.id)), None)
    if thread is None:
        known = ", ".join(str(each.id) for each in threads[:64])
        raise InputError(f"The dump has no thread {wanted}. Its threads are {known}.")
    return thread
