"""Finding bundled files, and writing without half files."""

import functools
import os
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from tgen.errors import InputError

T = TypeVar("T")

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


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that appears at `path` whole, or not at all."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")
    partial = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with partial.open("x+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        patiently(lambda: partial.replace(path))
    except OSError as error:
        # Name the file that the user asked for, not its temporary twin.
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        if partial.exists():
            patiently(partial.unlink)


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A folder to fill, which appears at `folder` whole or not at all."""
    folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Remove it, or name another.")
    if not folder.parent.is_dir():
        raise InputError(f"There is no folder {folder.parent}. Create it first.")
    # An existing folder may be a mount or the working directory, so it is filled, not replaced.
    existing = folder.exists()
    partial = (folder if existing else folder.parent) / f".{secrets.token_hex(8)}.part"
    partial.mkdir()
    try:
        yield partial
        if existing:
            for entry in list(partial.iterdir()):
                patiently(functools.partial(entry.rename, folder / entry.name))
        else:
            patiently(lambda: partial.rename(folder))
    finally:
        shutil.rmtree(partial, ignore_errors=True)
