"""Opening a dump of any format, through an unpacked copy that every worker maps.

Cores and minidumps hold their pages at odd offsets, and a core leaves some to other files. The
unpacked copy has whole pages, with holes for zeros; then the modules' symbols; then `Contents` as
JSON, its length and a mark. `tgen capture` saves that same file, compressed with Zstandard.
"""

import hashlib
import json
import os
import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np
import platformdirs
import zstandard
from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from tgen import limits
from tgen.emulator.images import core, elf, minidump
from tgen.emulator.images.dump import BadDumpError, Contents, Dump, Extent, Parsed, Segment, cut_off
from tgen.emulator.memory.regions import PAGE, round_up
from tgen.files import atomic_write

_TAIL = struct.Struct("<Q8s")
_MARK, _ZSTANDARD = b"tgendump", b"\x28\xb5\x2f\xfd"
_CONTENTS = TypeAdapter(Contents)
_COPIES = "-".join(["[0-9a-f]" * 16] * 2) + ".dump"  # the folder may hold the user's own dumps too
_STEP, _BLOCK = 4 * limits.MIB, 64 * limits.KIB


def open_dump(path: Path) -> Dump:
    """Unpack it, unless that was done since it last changed."""
    try:
        status = path.stat()
        if _is_unpacked(path):
            return read_unpacked(path.absolute())
        stamp = os.fsencode(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns
        folder = cache_folder()
        folder.mkdir(0o700, parents=True, exist_ok=True)
        prefix = hashlib.sha256(stamp[0]).hexdigest()[:16]
        unpacked = folder / f"{prefix}-{hashlib.sha256(repr(stamp).encode()).hexdigest()[:16]}.dump"
        with FileLock(folder / "lock"):
            with suppress(OSError, BadDumpError):
                os.utime(unpacked)
                return read_unpacked(unpacked)
            _make_room(folder, prefix)
            with atomic_write(unpacked) as file:
                os.chmod(file.name, 0o600)  # TGEN_UNPACKED may be a folder that others can read
                _unpack(path, file)
            return read_unpacked(unpacked, path.name)
    except OSError as error:
        raise BadDumpError(f"Cannot unpack {path.name}: {error}.") from error


def _is_unpacked(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - len(_MARK), 0))
        return file.read() == _MARK


def cache_folder() -> Path:
    usual = platformdirs.user_cache_path("tgen", appauthor=False) / "dumps"
    return Path(os.environ.get("TGEN_UNPACKED") or usual).absolute()


def _make_room(folder: Path, prefix: str) -> None:
    """Delete the copies of this file's earlier versions, and those used longest ago."""
    room = limits.UNPACKED_DUMP_BYTES
    for path in sorted(folder.glob(_COPIES), key=lambda each: -each.stat().st_mtime):
        status = path.stat()
        room -= getattr(status, "st_blocks", status.st_size // 512) * 512
        if room < 0 or path.name.startswith(prefix):
            with suppress(PermissionError):  # Windows keeps a file that is mapped
                path.unlink()


def _unpack(path: Path, file: BinaryIO) -> None:
    with path.open("rb") as source:
        mark = source.read(4)
        if mark == _ZSTANDARD:
            source.seek(0)
            _decompress(path.name, source, file)
            return
    if mark not in (elf.MAGIC, minidump.MAGIC):
        raise BadDumpError(
            f"{path.name} is not a dump. Give an ELF core, a Windows minidump or a file from "
            "tgen capture. An EXE or a DLL goes under [binary]."
        )
    write_unpacked((core.read_core if mark == elf.MAGIC else minidump.read_minidump)(path), file)


def write_unpacked(parsed: Parsed, file: BinaryIO) -> None:
    extents = [each for each in parsed.extents if each.size]
    if any(a.end > b.start for a, b in pairwise(extents)) or any(
        (each.start | each.size) % PAGE for each in extents
    ):
        raise BadDumpError("The dump is damaged: its regions overlap, or are not whole pages.")
    if sum(each.size for each in extents if each.source) > limits.DUMP_BYTES:
        raise _too_large()
    digest, segments, end = hashlib.sha256(repr(parsed.contents).encode()), list[Segment](), 0
    with ExitStack() as stack:
        hasher = stack.enter_context(ThreadPoolExecutor(1))
        paths = {each.source for each in extents if each.source}
        sources = {path: stack.enter_context(path.open("rb", buffering=0)) for path in paths}
        for extent in extents:
            digest.update(repr(extent[:4]).encode())
            offset = None
            for at, data in _data_of(extent, sources[extent.source]) if extent.source else ():
                hashed = hasher.submit(digest.update, data)
                file.seek((offset := end) + at)
                file.write(data)
                hashed.result()
                digest.update(struct.pack("<Q", at))
            end += 0 if offset is None else extent.size
            segments.append(Segment(*extent[:2], int(extent.protection), extent.name, offset))
    file.seek(end)
    modules = []
    for module, symbols in zip(parsed.contents.modules, parsed.symbols, strict=True):
        text = json.dumps(symbols).encode()
        modules.append(replace(module, symbols_at=(file.tell(), file.write(text))))
    contents = replace(parsed.contents, modules=tuple(modules), segments=tuple(segments))
    file.write(_tail(replace(contents, sha256=digest.hexdigest())))


def _tail(contents: Contents) -> bytes:
    text = json.dumps(_CONTENTS.dump_python(contents)).encode()
    return text + _TAIL.pack(len(text), _MARK)


def _data_of(extent: Extent, source: BinaryIO) -> Iterator[tuple[int, memoryview]]:
    for start in range(0, extent.size, _STEP):
        source.seek(extent.offset + start)
        for at, data in _without_zeros(source.read(min(_STEP, extent.size - start))):
            yield start + at, data


def _without_zeros(data: bytes) -> Iterator[tuple[int, memoryview]]:
    """The runs of blocks that hold anything, with their offsets."""
    blocks = np.frombuffer(data.ljust(round_up(len(data), _BLOCK), b"\0"), "<u8")
    used = blocks.reshape(-1, _BLOCK // 8).max(axis=1, initial=0) > 0
    edges = (np.flatnonzero(np.diff(used, prepend=False, append=False)) * _BLOCK).tolist()
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        yield start, memoryview(data)[start:end]


def read_unpacked(path: Path, name: str | None = None) -> Dump:
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END) - _TAIL.size
        file.seek(max(size, 0))
        length, mark = _TAIL.unpack(file.read().ljust(_TAIL.size))
        if mark != _MARK or length > min(size, limits.BINARY_BYTES):
            raise BadDumpError(
                f"{name or path.name} is cut off, or is not from tgen capture. Capture the game "
                "again; or if it is a compressed core, unpack it with zstd -d."
            )
        file.seek(size - length)
        try:
            contents = _CONTENTS.validate_python(json.loads(file.read(length)))
        except (ValidationError, ValueError):
            raise BadDumpError(
                f"{name or path.name} is damaged, or is from a newer tgen. Capture the game again."
            ) from None
    segments = contents.segments
    if any(a.start + a.size > b.start for a, b in pairwise(segments)) or any(
        each.offset is not None and each.offset + each.size > size for each in segments
    ):
        raise cut_off(name or path.name)
    return Dump(path, contents)


def save_compact(dump: Dump, path: Path) -> None:
    """Write it with its `contents` as they are now, for its owner's eyes only."""
    end = max(sum(module.symbols_at) for module in dump.contents.modules)
    compressor = zstandard.ZstdCompressor(level=3, write_checksum=True)
    with atomic_write(path) as file, dump.path.open("rb") as source:
        os.chmod(file.name, 0o600)
        with compressor.stream_writer(file, closefd=False) as writer:
            for start in range(0, end, _STEP):
                writer.write(source.read(min(_STEP, end - start)))
            writer.write(_tail(dump.contents))


def _decompress(name: str, source: BinaryIO, file: BinaryIO) -> None:
    size = 0
    try:
        for piece in zstandard.ZstdDecompressor().read_to_iter(source, write_size=_STEP):
            for at, data in _without_zeros(piece):
                file.seek(size + at)
                file.write(data)
            if (size := size + len(piece)) > limits.DUMP_BYTES:
                raise _too_large()
    except zstandard.ZstdError:
        raise cut_off(name) from None


def _too_large() -> BadDumpError:
    return BadDumpError(
        f"The dump holds more than the limit of {limits.DUMP_BYTES >> 30} GiB. "
        "Dump the game before it loads a world."
    )
