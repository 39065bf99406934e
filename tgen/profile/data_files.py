"""Where a profile's [[data]] files lie on the guest's disk."""

import ntpath
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath

from tgen import limits
from tgen.emulator.images.pe import Image
from tgen.errors import InputError
from tgen.profile.hashed_files import find_path
from tgen.profile.reading import blame
from tgen.profile.schema.spec import DataFile, Spec

_OPENERS = re.compile(r"fopen|fsopen|freopen|^_[ws]?open$|^CreateFile|^GetPrivateProfile")
# What file managers and version control leave about must not make another world.
_LITTER = re.compile(r"\..*|thumbs\.db|desktop\.ini|__MACOSX", re.IGNORECASE)


def files_of_folders(spec: Spec, home: Callable[[str], Path]) -> dict[str, dict[str, Path]]:
    """For each [[data]] path that is a folder: its files, by the paths that would list them."""
    folders: dict[str, dict[str, Path]] = {}
    entries = size = 0
    for number, data in enumerate(spec.data, 1):
        if not os.path.isdir(folder := find_path(home(data.path), data.path)):
            continue
        with blame(f"data[{number}]"):
            if data.sha256 or data.md5:
                raise InputError("a folder has no hash. Remove it, or list the file by itself.")
            files = folders[data.path] = {}
            for path in _walk(folder):
                entries += 1
                if os.path.isfile(path):
                    size += path.stat().st_size
                    files[str(PurePosixPath(data.path, *path.relative_to(folder).parts))] = path
                if entries > limits.DATA_FOLDER_ENTRIES or size > limits.DATA_FOLDER_BYTES:
                    raise InputError(
                        f"data folders may hold {limits.DATA_FOLDER_ENTRIES:,} files and folders, "
                        f"and {limits.DATA_FOLDER_BYTES // limits.MIB:,} MiB, in all. "
                        "List only the ones that the generator reads."
                    )
            if not files:
                raise InputError(f"the folder {folder} holds no files. Fill it, or remove this.")
    return folders


def _walk(folder: Path) -> Iterator[Path]:
    """In one order on every system, since the order is part of the world's key."""
    try:
        names = sorted(name for name in os.listdir(folder) if not _LITTER.fullmatch(name))
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}.") from None
    if len({name.lower() for name in names}) < len(names):
        raise InputError(f"two names in {folder} differ only in letter case. Remove one.")
    for name in names:
        yield folder / name
        if os.path.isdir(folder / name):
            yield from _walk(folder / name)


def with_files_listed(spec: Spec, folders: dict[str, dict[str, Path]]) -> Spec:
    """The same profile, with each folder's files in its place."""
    listed: list[DataFile] = []
    for data in spec.data:
        paths = folders.get(data.path, [data.path])
        listed += (data.model_copy(update={"path": path}) for path in paths)
    return spec.model_copy(update={"data": tuple(listed)}) if folders else spec


def guest_names(spec: Spec) -> list[list[str]]:
    """For each file: its path as the profile gives it, and its path from the binary's folder."""
    return [_names(spec.binary.path, data.path) for data in spec.data if spec.binary]


def _names(binary: str, data: str) -> list[str]:
    file, home = (PureWindowsPath(ntpath.normpath(p)) for p in (data, ntpath.dirname(binary)))
    names = [] if file.anchor else ["/".join(file.parts)]
    for steps_up, folder in enumerate((home, *home.parents)):
        if file.is_relative_to(folder) and not file.relative_to(folder).anchor:
            names.append("/".join((*[".."] * steps_up, *file.relative_to(folder).parts)))
            break
        if folder.name == "..":  # the way back from there has names that the profile lacks
            break
    return list(dict.fromkeys(names)) or [file.name]


def folders_that_matter(spec: Spec, images: Sequence[Image]) -> list[list[str]]:
    """The names again, if the guest may open files by them and one of them has a folder.

    They then belong in the world's key. The sqlite shims, which were all that released profiles
    listed data for, look only at a path's last part, and those profiles must keep their keys.
    """
    names = guest_names(spec)
    imported = {str(each.symbol) for image in images for each in image.imports} - set(spec.stubs)
    opens = any(map(_OPENERS.search, imported))
    has_folders = any("/" in name for each in names for name in each)
    return names if opens and has_folders and not spec.shims.sqlite else []
