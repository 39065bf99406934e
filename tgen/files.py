"""Finding bundled files, and writing without half files."""

import functools
import itertools
import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeVar

from cachetools.func import ttl_cache

from tgen.errors import InputError

if TYPE_CHECKING:
    from filelock import BaseFileLock

T = TypeVar("T")

_SCRATCH = re.compile(r"(\.[0-9a-f]{16}\.part)(\.lock)?")
_PAUSES = [0.001, 0.002, 0.005, 0.01, 0.02, *[0.05] * 40]


def bundled(*parts: str) -> Path:
    """A path under `binaries/`: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).resolve().parent
    installed = package / "_binaries"
    return (installed if installed.is_dir() else package.parent / "binaries").joinpath(*parts)


def patiently(action: Callable[[], T]) -> T:
    """Open, replace, rename or delete a file, waiting a little if Windows says that it is in use.

    There a reader or a virus scanner keeps a file from being replaced, and a file that is being
    replaced cannot be opened.
    """
    for pause in _PAUSES if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return action()
        time.sleep(pause)
    return action()


def protect_inputs(outputs: Iterable[Path], inputs: Collection[Path]) -> None:
    """Refuse an output that is one of the inputs, by any spelling or link."""
    for output, given in itertools.product(outputs, inputs):
        with suppress(OSError):
            if output.samefile(given):
                raise InputError(
                    f"Writing {output} would overwrite {given}, which this command reads. "
                    "Give the output another name."
                )


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that appears at `path` whole, or not at all."""
    _check_writable(path)
    with _named(path), scratch_path(path.parent) as partial:
        with _durable(partial) as file:
            yield file
        patiently(lambda: partial.replace(path))


class FileSet:
    """New files that wait in a hidden folder. See `replaced_together`."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self._folder, self.new, self._old = folder, scratch / "new", scratch / "old"
        self.new.mkdir(parents=True)
        self._old.mkdir()
        self.obsolete: set[Path] = set()
        """Files of the old set that go, whether or not a new one takes their place."""

    def path_for(self, path: Path) -> Path:
        """Where to write what becomes `path`."""
        _check_writable(path)
        return self.new / path.name

    @contextmanager
    def open(self, path: Path) -> Iterator[BinaryIO]:
        with _named(path), _durable(self.path_for(path)) as file:
            yield file

    def commit(self, first: str | None) -> None:
        new, old = self.new, self._old
        names = sorted(os.listdir(new), key=lambda name: name != first)
        leaving = dict.fromkeys([*names, *(each.name for each in self.obsolete)])
        # All the old go before any new comes, so not even a kill leaves some of each.
        moves = [(self._folder / name, old / name) for name in reversed(leaving)]
        moves = [move for move in moves if move[0].is_file() or move[0].is_symlink()]
        moves += [(new / name, self._folder / name) for name in names]
        begun = []
        try:
            for source, target in moves:
                begun.append((source, target))
                with _named(self._folder / source.name):
                    patiently(functools.partial(source.rename, target))
        except BaseException:
            for source, target in reversed(begun):
                if not os.path.lexists(source):
                    patiently(functools.partial(target.rename, source))
            raise


@contextmanager
def replaced_together(main: Path, index: Path | None = None) -> Iterator[FileSet]:
    """`main` and its side files replace the old ones all at once, or not at all.

    After a kill some may be missing, but the `index`, which lists them, is there while any is.
    """
    _check_writable(main)
    with _file_set(main.parent, main, index.name if index else None) as files:
        yield files


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A folder to fill, which appears at `folder` whole or not at all."""
    folder = folder.resolve()
    _remove_abandoned(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Remove it, or name another.")
    if not folder.parent.is_dir():
        raise InputError(f"There is no folder {folder.parent}. Create it first.")
    # An existing folder may be a mount or the working directory, so it is filled, not replaced.
    if folder.exists():
        with _file_set(folder, folder) as files:
            yield files.new
    else:
        with _named(folder), scratch_path(folder.parent) as partial:
            partial.mkdir()
            yield partial
            patiently(lambda: partial.rename(folder))


@contextmanager
def scratch_path(folder: Path) -> Iterator[Path]:
    """A hidden name for a file or a folder that is removed afterwards.

    If this process is killed, its lock ends with it, and the next writer in `folder` removes it.
    """
    _tidy(folder.absolute())
    path = folder / f".{secrets.token_hex(8)}.part"
    lock = _lock_of(path)
    try:
        # On a disk without locks nobody can take this one either, so nothing is removed there.
        with suppress(OSError, NotImplementedError):
            lock.acquire()
        yield path
    finally:
        _remove(path, lock)


@contextmanager
def _file_set(folder: Path, named: Path, first: str | None = None) -> Iterator[FileSet]:
    with _named(named), scratch_path(folder) as scratch:
        files = FileSet(folder, scratch)
        yield files
        files.commit(first)


def _remove_abandoned(folder: Path) -> None:
    with suppress(OSError):
        for name in {found[1] for found in map(_SCRATCH.fullmatch, os.listdir(folder)) if found}:
            lock = _lock_of(folder / name)
            with suppress(OSError, NotImplementedError):  # A lock's time-out is an OSError.
                lock.acquire(blocking=False)
                _remove(folder / name, lock)


# Or writing many files to one folder would list it for each.
_tidy = ttl_cache(ttl=1)(_remove_abandoned)


def _lock_of(path: Path) -> "BaseFileLock":
    from filelock import FileLock  # slow to import

    return FileLock(f"{path}.lock", thread_local=False)


def _remove(path: Path, lock: "BaseFileLock") -> None:
    try:
        if os.path.isdir(path):
            shutil.rmtree(path, ignore_errors=True)
        elif os.path.lexists(path):
            patiently(path.unlink)
    finally:
        lock.release()
        with suppress(OSError):
            os.unlink(lock.lock_file)


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")


@contextmanager
def _durable(path: Path) -> Iterator[BinaryIO]:
    with path.open("x+b") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _named(path: Path) -> Iterator[None]:
    """Name the file that the user asked for in an error, not its temporary twin."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or _SCRATCH.search(str(error.filename))):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
