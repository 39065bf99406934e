"""A server's folder of dumps. It chooses every file name, and keeps to a quota."""

import asyncio
import re
import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from pydantic import Field, ValidationError

from tgen.dumps.capture import DumpRecord, dump_chunk, heap_beside
from tgen.emulator.debug.disassembly import Instruction
from tgen.emulator.debug.dump_reader import DamagedDumpError, DumpReader
from tgen.errors import BusyError, NotFoundError, StoreError
from tgen.files import patiently
from tgen.sources.backend import Backend
from tgen.sources.spec import WorldSpec
from tgen.workers.loop import in_thread

_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{8}", re.ASCII)
_MOST_WAITING = 8
_ABANDONED_SECONDS = 24 * 3600


class UnknownDumpError(NotFoundError):
    """No dump has that id."""


class DumpInfo(DumpRecord):
    """A dump that the server keeps. Addresses are the guest's."""

    id: str = Field(examples=["20130702-120000-5f3a9c1e"])
    size: int = Field(description="Bytes that it takes of the quota.")
    raw_heap: bool


class Dumps:
    """`create` runs on the backend's loop. The rest block, and are safe in any thread."""

    def __init__(self, folder: Path, quota: int) -> None:
        self._folder = folder
        self._quota = quota
        # One at a time, so that two cannot claim the same room or crowd out chunks.
        self._turn = asyncio.Lock()
        self._waiting = 0

    async def create(
        self, backend: Backend, world: WorldSpec, x: int, y: int, raw_heap: bool = False
    ) -> DumpInfo:
        """Generate the chunk and dump the guest, faulted or not."""
        if self._waiting >= _MOST_WAITING:
            raise BusyError(f"{_MOST_WAITING} dumps are waiting already. Ask again shortly.")
        self._waiting += 1
        try:
            async with self._turn:
                room = await in_thread(self._room)
                dump_id = time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + secrets.token_hex(4)
                path = self._file(dump_id)
                await dump_chunk(backend, world, x, y, path, raw_heap=raw_heap, room=room)
        except OSError as error:
            raise StoreError(
                f"Cannot write the dump: {error.strerror}. "
                "Free some space, or point TGEN_DUMPS at a folder that can be written to."
            ) from error
        finally:
            self._waiting -= 1
        return await in_thread(self.info, dump_id)

    def list(self) -> list[DumpInfo]:
        """Newest first. A damaged file is left out, though it can still be deleted."""
        found = []
        for path in self._paths():
            with suppress(UnknownDumpError, DamagedDumpError):
                found.append(self.info(path.stem))
        return sorted(found, key=lambda info: info.created, reverse=True)

    def info(self, dump_id: str) -> DumpInfo:
        with self._opened(dump_id) as dump:
            try:
                record = DumpRecord.model_validate_json(dump.comment)
            except ValidationError:
                raise DamagedDumpError(
                    f"The dump {dump_id} is damaged, or is from a newer tgen. Delete it."
                ) from None
        path = self._file(dump_id)
        raw_heap = heap_beside(path).exists()
        return DumpInfo(**dict(record), id=dump_id, size=_size(path), raw_heap=raw_heap)

    def path(self, dump_id: str) -> Path:
        """The minidump."""
        if not _ID.fullmatch(dump_id) or not self._file(dump_id).is_file():
            raise _unknown()
        return self._file(dump_id)

    def heap_path(self, dump_id: str) -> Path:
        """The raw heap image, whose first byte lay at `heap_address`."""
        heap = heap_beside(self.path(dump_id))
        if not heap.is_file():
            raise UnknownDumpError("This dump has no raw heap image. Make another with raw_heap.")
        return heap

    def delete(self, dump_id: str) -> None:
        path = self.path(dump_id)
        try:
            for file in (heap_beside(path), path):
                patiently(partial(file.unlink, missing_ok=True))
        except OSError as error:
            raise StoreError(
                f"Cannot delete the dump: {error.strerror}. "
                "If it is being downloaded, ask again afterwards."
            ) from error

    def read_memory(self, dump_id: str, address: int, size: int) -> bytes:
        with self._opened(dump_id) as dump:
            return dump.read(address, size)

    def disassemble(
        self, dump_id: str, address: int | None = None, count: int = 32
    ) -> Sequence[Instruction]:
        start = self.info(dump_id).code_address if address is None else address
        with self._opened(dump_id) as dump:
            return dump.disassemble(start, count)

    @contextmanager
    def _opened(self, dump_id: str) -> Iterator[DumpReader]:
        try:
            yield DumpReader(self.path(dump_id))
        except FileNotFoundError:  # deleted meanwhile
            raise _unknown() from None

    def _file(self, dump_id: str) -> Path:
        return self._folder / f"{dump_id}.dmp"

    def _paths(self) -> Iterator[Path]:
        """Files that people put in the folder themselves are not ours to count or delete."""
        return (path for path in self._folder.glob("*.dmp") if _ID.fullmatch(path.stem))

    def _room(self) -> int:
        """The bytes that the quota has left, once what an earlier release left has been removed."""
        self._folder.mkdir(parents=True, exist_ok=True)
        # A recent folder may be another server's work.
        for scratch in self._folder.glob(".dumping-*"):
            with suppress(FileNotFoundError):
                if time.time() - scratch.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(scratch, ignore_errors=True)
        return self._quota - sum(map(_size, self._paths()))


def _size(minidump: Path) -> int:
    size = 0
    with suppress(FileNotFoundError):
        for path in (minidump, heap_beside(minidump)):
            size += path.stat().st_size
    return size


def _unknown() -> UnknownDumpError:
    return UnknownDumpError("There is no dump with that id. List the dumps to see their ids.")
