"""Named blobs, and the folder that holds them. Every failure is a StoreError."""

import io
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tgen.errors import StoreError
from tgen.files import patiently
from tgen.limits import STORED_BYTES

OFF = "off"


class Objects:
    """The interface, and the store that is turned off: it holds nothing and keeps nothing."""

    location = OFF
    """What opens the same store in another process."""
    is_remote = False

    def read(self, name: str) -> bytes | None:
        """None if it is missing. One too large to be ours is not read, and comes back empty."""
        return None

    def write(self, name: str, data: bytes) -> None:
        """Readers see the whole blob or none of it."""

    def create(self, name: str, data: bytes) -> bool:
        """Write a small blob unless it exists. Of several who try at once, one gets True."""
        return True

    def folders(self, folder: str) -> list[str]:
        """The names of the folders directly inside `folder`."""
        return []

    def walk(self, folder: str) -> Iterator[tuple[str, int]]:
        """The full name and size of every blob under `folder`."""
        return iter(())

    def remove(self, folder: str) -> None:
        """Delete every blob under `folder`."""


class Folder(Objects):
    def __init__(self, path: str) -> None:
        self.location = os.path.abspath(path)

    def read(self, name: str) -> bytes | None:
        path = f"{self.location}{os.sep}{name.replace('/', os.sep)}"
        with (
            self._explained("read"),
            suppress(FileNotFoundError, NotADirectoryError),
            patiently(lambda: io.FileIO(path)) as file,
        ):
            return file.readall() if os.fstat(file.fileno()).st_size <= STORED_BYTES else b""
        return None

    def write(self, name: str, data: bytes) -> None:
        # No fsync: a file that a power cut spoils fails its checksum, and is made again.
        path = Path(self.location, name)
        partial = path.with_name(f".{secrets.token_hex(8)}.part")
        with self._explained("write to"):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                partial.write_bytes(data)
                patiently(lambda: partial.replace(path))
            except OSError:
                partial.unlink(missing_ok=True)
                raise

    def create(self, name: str, data: bytes) -> bool:
        with self._explained("write to"):
            try:
                with Path(self.location, name).open("xb") as file:
                    file.write(data)
            except FileExistsError:
                return False
        return True

    def folders(self, folder: str) -> list[str]:
        with self._explained("list"):
            return [entry.name for entry in self._entries(folder) if entry.is_dir()]

    def walk(self, folder: str) -> Iterator[tuple[str, int]]:
        with self._explained("list"):
            for entry in self._entries(folder):
                if entry.is_dir():
                    yield from self.walk(f"{folder}/{entry.name}")
                else:
                    with suppress(FileNotFoundError):
                        yield f"{folder}/{entry.name}", entry.stat().st_size

    def remove(self, folder: str) -> None:
        with self._explained("delete from"), suppress(FileNotFoundError):
            patiently(lambda: shutil.rmtree(Path(self.location, folder)))

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            return list(os.scandir(Path(self.location, folder)))
        except (FileNotFoundError, NotADirectoryError):
            return []

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"Cannot {action} the store {self.location}: {error.strerror or error}. Check that "
                "it is a folder with free space and write access, or give another --store."
            ) from error
