"""wasmtime's compiler, and the compiled modules that are kept: in this process, and on disk."""

import functools
import gc
import hashlib
import os
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import cachetools
import capstone
import platformdirs
import wasmtime
from wasmtime import _ffi

from tgen import limits
from tgen.emulator.engines.wasm.layout import Layout
from tgen.emulator.engines.wasm.state import GUEST

STACK_BYTES = 12 * limits.MIB
"""Of the host's stack, for translated code."""

_DIGEST_BYTES = 32
_BYTES_IN_MEMORY = 128 * limits.MIB


@dataclass(frozen=True, eq=False)
class Compiled:
    module: wasmtime.Module
    entries: tuple[int, ...]
    """The guest addresses of its functions."""
    size: int

    @functools.cached_property
    def imports(self) -> list[str]:
        return [each.name or "" for each in self.module.imports]


Source = tuple[str | bytes, Sequence[int]]
"""A module, as text or binary, and its entries."""

_in_memory: cachetools.LRUCache[str, Compiled] = cachetools.LRUCache(
    _BYTES_IN_MEMORY, getsizeof=lambda compiled: min(compiled.size, _BYTES_IN_MEMORY)
)
_until_trim: dict[Path, int] = {}  # Bytes that this process may still write to a folder.
_lock = threading.Lock()


@functools.cache
def engine(size: int = Layout().size) -> wasmtime.Engine:
    """For guests whose layouts have this size."""
    config = wasmtime.Config()
    # With room for every address and offset, no access needs a bounds check.
    config.memory_reservation, config.memory_guard_size = size, GUEST + limits.MIB
    if size > 1 << 32:  # a 64-bit memory is checked, and must hold the offsets too
        config.memory_reservation = size + 2 * GUEST
    config.memory_may_move = config.memory_init_cow = False
    config.max_wasm_stack = STACK_BYTES
    config.wasm_threads = config.wasm_tail_call = config.wasm_wide_arithmetic = True
    config.wasm_relaxed_simd_deterministic = True  # so that FMA is fused on every host
    # Neither a pool of threads nor a Mach port survives a fork.
    config.parallel_compilation = config.macos_use_mach_ports = False
    # The Python package has no setters for these two.
    _ffi.wasmtime_config_async_stack_size_set(config.ptr(), STACK_BYTES)
    _ffi.wasmtime_config_wasm_branch_hinting_set(config.ptr(), True)
    return wasmtime.Engine(config)


def compiled(key: str, make: Callable[[], Source], size: int, *, on_disk: bool = True) -> Compiled:
    """`key` must stand for everything, but the emulator, that the module's behaviour depends on."""
    key = f"{key} {size}"
    with _lock:
        found = _in_memory.get(key)
    if found is None:
        name = hashlib.sha256(f"{_version()} {key}".encode()).hexdigest()
        path = cache_folder() / f"{name}.code"
        if not on_disk or (found := _read(path, size)) is None:
            with _collector_paused():
                source, entries = make()
            module = wasmtime.Module(engine(size), source)
            content = struct.pack(f"<I{len(entries)}Q", len(entries), *entries) + module.serialize()
            found = Compiled(module, tuple(entries), len(content))
            if on_disk:
                _write(path, content)
        with _lock:
            _in_memory[key] = found
    return found


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Translating makes so many objects that Python's collections would double its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def cache_folder() -> Path:
    return platformdirs.user_cache_path("tgen", appauthor=False) / "wasm"


@functools.cache
def _version() -> str:
    """A change to the emulator, to capstone or to wasmtime leaves the old files unused."""
    digest = hashlib.sha256(f"{capstone.__version__} {_ffi.filename.stat().st_size}".encode())
    for path in sorted(Path(__file__).parents[3].rglob("*.py")):  # code holds its addresses too
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _is_private(path: Path) -> bool:
    """The files are machine code, so nobody else may have written them."""
    if not hasattr(os, "getuid"):  # on Windows the folder is in the user's own profile
        return True
    status = path.stat()
    return status.st_uid == os.getuid() and not status.st_mode & 0o022


def _seal(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def _read(path: Path, size: int) -> Compiled | None:
    """None unless it is whole, and wasmtime finds that it was made by this release for this CPU."""
    with suppress(OSError, wasmtime.WasmtimeError):
        data = path.read_bytes() if _is_private(path.parent) else b""
        content = data[_DIGEST_BYTES:]
        if data[:_DIGEST_BYTES] == _seal(path, content):
            (count,) = struct.unpack_from("<I", content)
            module = wasmtime.Module.deserialize(engine(size), content[4 + 8 * count :])
            with suppress(OSError):
                path.touch()
            return Compiled(module, struct.unpack_from(f"<{count}Q", content, 4), len(content))
    return None


def _write(path: Path, content: bytes) -> None:
    """With no room or no right to write, the next process compiles it again."""
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        if _is_private(path.parent):
            _trim_when_due(path.parent, len(content))
            path.write_bytes(_seal(path, content) + content)  # a torn file fails its seal


def _trim_when_due(folder: Path, adding: int) -> None:
    """Delete the files that were used longest ago: at the first write, and then now and again."""
    _until_trim[folder] = _until_trim.get(folder, 0) - max(adding, 64 * limits.KIB)
    if _until_trim[folder] >= 0:
        return
    _until_trim[folder] = limits.COMPILED_CODE_BYTES // 64
    files = [(entry.stat(), entry.path) for entry in os.scandir(folder)]
    room = limits.COMPILED_CODE_BYTES
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        room -= max(status.st_size, 64 * limits.KIB)  # which also bounds their number
        if room < 0:
            Path(path).unlink(missing_ok=True)
