"""Where a profile's [[data]] files lie on the guest's disk."""

import ntpath
import re
from collections.abc import Sequence
from pathlib import PureWindowsPath

from tgen.emulator.images.pe import Image
from tgen.profile.schema.spec import Spec

_OPENERS = re.compile(r"fopen|fsopen|freopen|^_[ws]?open$|^CreateFile|^GetPrivateProfile")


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
