"""The only disk that a guest has. It lies in memory, and starts with the files that it is given.

A guest's name for a file is only ever a key in a dictionary, so no name can reach the host's disk.
Failures are Windows' error codes, negated, which is how binaries/runtime/files.h takes them.
"""

import fnmatch
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tgen import limits
from tgen.emulator.faults import FaultKind, guest_fault

Path = tuple[str, ...]
"""The parts after C:\\"""

HOME: Path = ("game",)
LONGEST_PATH = 259

NO_FILE, NO_FOLDER, DENIED, IN_USE, BAD_NAME, NOT_EMPTY, EXISTS = -2, -3, -5, -32, -123, -145, -183
FOLDER = DENIED
"""In place of a file's number, since that is the error of opening a folder."""


class _Entry(NamedTuple):
    path: Path
    """In the letter case that it was made with."""
    node: int


@dataclass
class _State:
    entries: dict[Path, _Entry]
    """By path, in lower case."""
    written: dict[int, bytes | bytearray] = field(default_factory=dict)
    """What the guest made or changed. A snapshot shares the `bytes`, until the next write."""
    written_size: int = 0
    folder: Path = HOME
    last_node: int = 0
    """Numbers are never used again, since the guest keeps blocks by number."""


def _key(path: Path) -> Path:
    return tuple(part.lower() for part in path)


class FileSystem:
    def __init__(self) -> None:
        self._state = _State({_key(path): _Entry(path, FOLDER) for path in ((), HOME)})
        self._given: dict[int, Callable[[], bytes]] = {}

    def save(self) -> _State:
        written = self._state.written
        written.update({node: bytes(content) for node, content in written.items()})
        return self._copy(self._state)

    def load(self, saved: _State, /) -> None:
        self._state = self._copy(saved)

    @staticmethod
    def _copy(state: _State) -> _State:
        return replace(state, entries=dict(state.entries), written=dict(state.written))

    def add(self, name: str, read: Callable[[], bytes]) -> None:
        """Give the guest a file, with its folders. It is read when the guest first uses it."""
        path = self.resolve(name)
        if isinstance(path, int):
            return  # no guest could spell it, but the sqlite shims may still want the file
        for length in range(1, len(path)):
            self._state.entries.setdefault(_key(path[:length]), _Entry(path[:length], FOLDER))
        node = self._state.last_node = max([self._state.last_node, *self._given]) + 1
        self._given[node] = functools.cache(read)
        self._state.entries[_key(path)] = _Entry(path, node)

    # Names

    def resolve(self, name: str, *, is_pattern: bool = False) -> Path | int:
        text = name.replace("/", "\\").removeprefix("\\\\?\\")
        has_drive = text[1:2] == ":"
        if not text or text.startswith("\\\\") or (has_drive and text[0] not in "cC"):
            return NO_FOLDER
        text = text[2:] if has_drive else text
        if re.search(r'[\0-\x1f<>:"|]' if is_pattern else r'[\0-\x1f<>:"|*?]', text):
            return BAD_NAME
        parts = [] if text.startswith("\\") else list(self._state.folder)
        for part in text.split("\\"):
            if part == "..":
                del parts[-1:]
            elif part := part.rstrip(". "):
                parts.append(part)
        too_long = max(len(name), len(spell(tuple(parts)))) > LONGEST_PATH
        return NO_FOLDER if too_long else tuple(parts)

    def find(self, path: Path) -> int:
        """A file's number, or FOLDER."""
        if entry := self._state.entries.get(_key(path)):
            return entry.node
        return NO_FILE if self._is_folder(path[:-1]) else NO_FOLDER

    def _is_folder(self, path: Path) -> bool:
        entry = self._state.entries.get(_key(path))
        return entry is not None and entry.node == FOLDER

    def create(self, path: Path, *, is_folder: bool) -> int:
        """The new file's number, or 0 for a folder."""
        state = self._state
        if (found := self.find(path)) != NO_FILE:
            return found if found == NO_FOLDER else EXISTS
        if len(state.entries) >= limits.GUEST_FILES:
            detail = f"the guest has more than {limits.GUEST_FILES:,} files and folders."
            raise guest_fault(FaultKind.HOST_LIMIT, detail)
        if is_folder:
            state.entries[_key(path)] = _Entry(path, FOLDER)
            return 0
        state.last_node += 1
        state.entries[_key(path)] = _Entry(path, state.last_node)
        state.written[state.last_node] = b""
        return state.last_node

    def remove(self, path: Path, *, is_folder: bool) -> int:
        if (node := self.find(path)) in (NO_FILE, NO_FOLDER):
            return node
        if is_folder != (node == FOLDER):
            return DENIED
        if _key(path) == _key(self._state.folder):
            return IN_USE
        if len(self._within(path)) > 1:
            return NOT_EMPTY
        del self._state.entries[_key(path)]
        self._state.written_size -= len(self._state.written.pop(node, b""))
        return 0

    def rename(self, old: Path, new: Path, *, replaces: bool) -> int:
        entries, node = self._state.entries, self.find(old)
        if node in (NO_FILE, NO_FOLDER):
            return node
        if _key(old) != _key(new):
            if _holds(old, new) or _holds(old, self._state.folder):
                return IN_USE
            if (target := self.find(new)) == NO_FOLDER:
                return target
            if target != NO_FILE and (
                error := self.remove(new, is_folder=False) if replaces else EXISTS
            ):
                return error
        for entry in [entries.pop(key) for key in self._within(old)]:
            path = (*new, *entry.path[len(old) :])
            entries[_key(path)] = entry._replace(path=path)
        return 0

    def _within(self, path: Path) -> list[Path]:
        start = _key(path)
        return [key for key in self._state.entries if key[: len(start)] == start]

    def enter(self, path: Path) -> int:
        if (node := self.find(path)) != FOLDER:
            return node if node < 0 else NO_FOLDER
        self._state.folder = path
        return 0

    def next_match(self, pattern: Path, after: str) -> tuple[str, int]:
        """The first name beyond `after` that the pattern's last part matches, in NTFS's order."""
        folder = _key(pattern[:-1])
        if not pattern or not self._is_folder(folder):
            return "", NO_FOLDER
        listing = [(".", FOLDER), ("..", FOLDER)] if folder else []
        entries = self._state.entries.items()
        listing += [(e.path[-1], e.node) for key, e in entries if key and key[:-1] == folder]
        wanted = pattern[-1].lower().replace("[", "[[]")
        # As in DOS, "*.*" also matches a name with no dot.
        patterns = (wanted, wanted.removesuffix(".*"))
        matching = (
            (name, node)
            for name, node in listing
            if _order(name) > _order(after)
            and any(fnmatch.fnmatchcase(name.lower(), each) for each in patterns)
        )
        return min(matching, key=lambda each: _order(each[0]), default=("", NO_FILE))

    # Contents

    def content(self, node: int) -> bytes | bytearray:
        if node in self._state.written:
            return self._state.written[node]
        if node not in self._given:
            raise guest_fault(FaultKind.BAD_HOST_CALL, "the guest overwrote a record of its files.")
        return self._given[node]()

    def write(self, node: int, position: int, size: int, read: Callable[[], bytes]) -> None:
        """The bytes are asked for only once they are known to fit."""
        content = self.resize(node, max(len(self.content(node)), position + size))
        content[position : position + size] = read()

    def resize(self, node: int, size: int) -> bytearray:
        state, before = self._state, self.content(node)
        total = state.written_size + size - len(state.written.get(node, b""))
        if not 0 <= size <= total <= limits.WRITTEN_BYTES:
            raise guest_fault(
                FaultKind.HOST_LIMIT,
                f"the files that the guest wrote would pass {limits.WRITTEN_BYTES // limits.MIB} "
                "MiB. If the terrain does not need them, put the function under [stubs].",
            )
        content = before if isinstance(before, bytearray) else bytearray(memoryview(before)[:size])
        content[size:] = bytes(max(0, size - len(content)))
        state.written[node], state.written_size = content, total
        return content


def spell(path: Path) -> str:
    return "C:\\" + "\\".join(path)


def _holds(folder: Path, path: Path) -> bool:
    return _key(path[: len(folder)]) == _key(folder)


def _order(name: str) -> tuple[bool, str]:
    return name not in ("", ".", ".."), name.upper()
