"""Finding a profile's TOML files, and joining one with those that it `extends`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tgen import limits
from tgen.errors import InputError
from tgen.files import bundled
from tgen.profile.expressions.tree import suggest
from tgen.profile.reading import ProfileError, blame, read_document, validated
from tgen.profile.schema.spec import Spec

Document = dict[str, Any]
Files = list[tuple[Path, Document]]


def builtin_profiles() -> list[str]:
    return [
        "demo",
        "cubeworld",
        "cubeworld-full",
        "cubiomes",
        "fastnoiselite",
        "libtcod",
        "luanti",
        "nethack",
        "openttd",
        "platec",
    ]


@dataclass(frozen=True)
class Build:
    """The profile of one build of a program."""

    spec: Spec
    files: Files
    """Each file as it was written, its bases first."""

    @property
    def file(self) -> Path:
        return self.files[-1][0]

    @property
    def has_layout(self) -> bool:
        return any("layout" in own for _, own in self.files)

    def folder_of(self, path: str) -> Path:
        """A path is relative to the file that gives it."""
        return next(file.parent for file, own in reversed(self.files) if _gives(own, path))


def read_builds(name_or_path: str | os.PathLike[str], *, steps_only: bool = False) -> list[Build]:
    """Those of a built-in profile, a TOML file, or a folder that has a file for each build."""
    read: dict[Path, Files] = {file: [] for file in _files(name_or_path)}
    joined = {file: _joined(file, files, ()) for file, files in read.items()}
    for document in joined.values() if steps_only else ():
        document["layout"] = {"kind": "grid", "at": "x", "size": 1, "type": "u8"}
        for key in ("preview", "export", "known_answer"):
            document.pop(key, None)
        if isinstance(capture := document.get("capture"), dict):
            document["capture"] = {key: capture[key] for key in capture.keys() - {"block_names"}}
    bases = {base.resolve() for files in read.values() for base, _ in files[:-1]}
    return [
        Build(validated(file, document, Spec), read[file])
        for file, document in joined.items()
        if file.resolve() not in bases or _has_hash(document)
    ]


def _files(name_or_path: str | os.PathLike[str]) -> list[Path]:
    if isinstance(name_or_path, str) and name_or_path in builtin_profiles():
        return sorted(bundled(name_or_path).glob("*.toml"))
    path = Path(os.path.expanduser(name_or_path))
    if os.path.isfile(path):
        return [path]
    if name_or_path and os.path.isdir(path) and (files := sorted(path.glob("*.toml"))):
        return files
    if path.suffix or len(path.parts) > 1:
        raise ProfileError(f"There is no profile at {path}. Give the path of a TOML file.")
    raise ProfileError(
        f"There is no built-in profile '{name_or_path}'. "
        f"{suggest(str(name_or_path), builtin_profiles())} "
        "For a profile of your own, give the path of its TOML file."
    )


def _joined(file: Path, read: Files, above: tuple[Path, ...]) -> Document:
    """All that `file` says, with its bases. Each file that is read is added to `read`."""
    own = read_document(file)
    joined: Document = {}
    with blame(file):
        bases = own.get("extends", [])
        with blame("extends"):
            above += (file.resolve(),)
            for base in [_base(file, each) for each in (bases if type(bases) is list else [bases])]:
                if base.resolve() in above:
                    raise InputError(f"{base.name} would extend itself. Remove one `extends`.")
                if len(above) + len(read) >= limits.PROFILE_FILES:
                    raise InputError(
                        f"a profile has up to {limits.PROFILE_FILES} files. Join some."
                    )
                joined = _merged(joined, _joined(base, read, above), "")
        read.append((file, own))
        return dict(_merged(joined, own, ""))


def _base(file: Path, name: object) -> Path:
    if not isinstance(name, str):
        raise InputError('give a file or a built-in profile, in quotes, such as "base.toml".')
    name = name.replace("\\", "/")
    if name.lower().endswith(".toml"):
        if not os.path.isfile(file.parent / name):
            raise InputError(f"there is no file {name!r} in {file.parent}. Correct its path.")
        return file.parent / name
    built_in = {
        each if len(files) == 1 else f"{each}/{path.stem}": path
        for each in builtin_profiles()
        for files in [_files(each)]
        for path in files
    }
    if name not in built_in:
        raise InputError(
            f"there is no built-in profile '{name[:60]}'. {suggest(name, built_in)} "
            "The name of a file ends in .toml."
        )
    return built_in[name]


def _merged(base: Any, own: Any, key: str) -> Any:
    """Tables merge key by key, and `[boot.2]` changes a list's second entry. All else replaces."""
    if not isinstance(own, dict) or not isinstance(base, dict | list):
        return own
    if isinstance(base, dict):
        return base | {
            name: _merged(base.get(name), value, f"{key}.{name}".lstrip("."))
            for name, value in own.items()
        }
    entries = {str(number): entry for number, entry in enumerate(base, 1)}
    entries = _merged(entries, own, key)
    numbers = [str(number) for number in range(1, len(entries) + 1)]
    if entries.keys() != set(numbers):
        raise InputError(
            f"{key}: the profile that this extends has a list of {len(base)} here. Change an entry "
            f"under [{key}.1], add one under [{key}.{len(base) + 1}], or give a whole list."
        )
    return [entries[number] for number in numbers]


def _has_hash(document: Document) -> bool:
    binary = document.get("binary")
    return isinstance(binary, dict) and ("sha256" in binary or "md5" in binary)


def _gives(value: object, path: str) -> bool:
    if isinstance(value, dict):
        given = value.get("path")
        is_here = isinstance(given, str) and given.replace("\\", "/") == path
        return is_here or _gives([*value.values()], path)
    return isinstance(value, list) and any(_gives(each, path) for each in value)
