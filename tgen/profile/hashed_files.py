"""Finding the files that a profile names, and knowing them again by their hashes."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tgen import limits
from tgen.files import bundled
from tgen.profile.reading import ProfileError
from tgen.profile.schema.spec import Binary, Library


@dataclass(frozen=True)
class HashedFile:
    """A binary or a data file, as it was when its profile was loaded."""

    path: Path
    sha256: str
    md5: str

    @classmethod
    def of(cls, path: Path) -> "HashedFile":
        return cls(path.absolute(), *hashes(_read(path)))

    def read(self) -> bytes:
        data = _read(self.path)
        if hashlib.sha256(data).hexdigest() != self.sha256:
            raise self.changed()
        return data

    def check(self) -> None:
        self.read()

    def changed(self) -> ProfileError:
        return ProfileError(
            f"{self.path.name} changed after its profile was loaded. Start tgen again."
        )


class ChangeGuard:
    """Refuses files that changed, and hashes them again only when their size or time has."""

    def __init__(self, files: Sequence[HashedFile]) -> None:
        self._files = files
        self._verdicts: dict[HashedFile, tuple[object, ProfileError | None]] = {}

    def check(self) -> None:
        for file in self._files:
            stamp = None
            with suppress(OSError):
                status = file.path.stat()
                stamp = status.st_size, status.st_mtime_ns
            known, error = self._verdicts.get(file, (None, None))
            if stamp is None or stamp != known:
                try:
                    error = None
                    file.check()
                except ProfileError as changed:
                    error = changed
                self._verdicts[file] = stamp, error
            if error:
                raise error.with_traceback(None)


def hashes(data: bytes) -> tuple[str, str]:
    """SHA-256 and MD5."""
    return hashlib.sha256(data).hexdigest(), hashlib.md5(data, usedforsecurity=False).hexdigest()


def accepts(binary: Binary | Library, sha256: str, md5: str) -> bool:
    return binary.sha256 in (None, sha256) and binary.md5 in (None, md5)


def game_folder(game: str | os.PathLike[str] | None) -> Path:
    """The folder given, else `binaries/`: the one here, or the checkout's."""
    if game is None:
        in_checkout = bundled().name == "binaries" and not Path("binaries").is_dir()
        return bundled() if in_checkout else Path("binaries").absolute()
    folder = Path(os.path.expanduser(game))
    # Pointing at the program itself is an easy slip, with one possible meaning.
    return folder.parent if os.path.isfile(folder) else folder


def find_file(folder: Path, relative: str) -> Path | None:
    path = find_path(folder, relative)
    return path if os.path.isfile(path) else None


def find_path(folder: Path, relative: str) -> Path:
    """Where `relative` leads, in any letter case, as Windows would find it."""
    path = folder
    for part in Path(relative).parts:
        if not os.path.exists(path / part):
            with suppress(OSError):
                names = sorted(name for name in os.listdir(path) if name.lower() == part.lower())
                part = names[0] if names else part
        path /= part
    return path


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > limits.BINARY_BYTES:
            raise ProfileError(
                f"{path.name} is too large: the limit for a binary or a data file is "
                f"{limits.BINARY_BYTES // limits.MIB} MiB."
            )
        return path.read_bytes()
    except OSError as error:
        raise ProfileError(f"Cannot read {path.name}: {error.strerror}.") from None
