"""A stopped process as a dump."""

import math
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from tgen.capture.open_files import with_open_files
from tgen.capture.tracer import RegisterSet, Tracer
from tgen.emulator.images.core import Bits, entry_and_vdso, thread_of
from tgen.emulator.images.dump import Contents, Dump, Extent, Parsed, Thread
from tgen.emulator.images.dump_files import read_unpacked, write_unpacked
from tgen.emulator.images.linux_memory import FileMapping, join_files
from tgen.emulator.memory.regions import Protection

_GS_AT, _SEGMENTS_SIZE = 40, 48


def bits_of(tracer: Tracer) -> Bits:
    return 32 if len(tracer.registers(next(iter(tracer.stopped)))) == 68 else 64


def entry_point(tracer: Tracer) -> int:
    return _entry_and_vdso(tracer)[0]


def dump_process(tracer: Tracer, first: int, path: Path, open_files: Sequence[str] = ()) -> Dump:
    """With all of its memory. `first` is the thread at the breakpoint."""
    extents, files = [], []
    for extent, file in _mappings(tracer.process):
        extents.append(extent)
        files += [file] if file else []
    mapped = join_files(extents, files, *_entry_and_vdso(tracer), math.inf)
    ids = sorted(tracer.stopped, key=lambda each: (each != first, each))
    threads = tuple(thread_state(tracer, each) for each in ids)
    extents, kept = with_open_files(tracer.process, open_files, mapped.extents)
    contents = Contents("linux", bits_of(tracer), threads, tuple(mapped.modules), files=kept)
    with path.open("w+b") as unpacked:
        write_unpacked(Parsed(contents, extents, mapped.symbols), unpacked)
    return read_unpacked(path)


def thread_state(tracer: Tracer, thread: int) -> Thread:
    general = tracer.registers(thread)
    if bits_of(tracer) == 64:
        return thread_of(64, thread, general, tracer.registers(thread, RegisterSet.FPU))
    segments = tracer.registers(thread, RegisterSet.SEGMENTS_OF_32_BITS, _SEGMENTS_SIZE)
    block = dict(struct.iter_unpack("<II8x", segments)).get(general[_GS_AT] >> 3, 0)
    return thread_of(
        32, thread, general, tracer.registers(thread, RegisterSet.FPU_OF_32_BITS), block
    )


def _entry_and_vdso(tracer: Tracer) -> tuple[int, int]:
    return entry_and_vdso(bits_of(tracer), Path(f"/proc/{tracer.process}/auxv").read_bytes())


def _mappings(process: int) -> Iterator[tuple[Extent, FileMapping | None]]:
    """Without the kernel's own pages and devices, which cannot be read."""
    memory = Path(f"/proc/{process}/mem")
    for line in Path(f"/proc/{process}/maps").read_text(errors="surrogateescape").splitlines():
        span, access, offset, _, _, name = [*line.split(maxsplit=5), ""][:6]
        start, end = (int(each, 16) for each in span.split("-"))
        protection = Protection(sum(1 << n for n in range(3) if access[n] != "-"))
        is_device = name.startswith("/dev/") and not name.startswith(("/dev/zero", "/dev/shm/"))
        if not (is_device or name.startswith(("[vvar", "[vsyscall"))):
            extent = Extent(
                start, end - start, protection, "", memory if protection else None, start
            )
            yield (
                extent,
                FileMapping(start, end, int(offset, 16), name) if name[:1] == "/" else None,
            )
