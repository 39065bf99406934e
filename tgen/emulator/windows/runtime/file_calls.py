"""What the runtime's files ask of the host. binaries/runtime/files.h declares the same calls."""

from collections.abc import Callable

from tgen.emulator.shims import U32, U64, Pointer, Text, WideText, shim
from tgen.emulator.view import MachineView
from tgen.emulator.windows.runtime.file_system import (
    LONGEST_PATH,
    NO_FILE,
    NO_FOLDER,
    FileSystem,
    Path,
    spell,
)
from tgen.emulator.windows.text import encode, read_windows_text, to_ansi, to_wide


class FileCalls:
    """A name arrives as two arguments: its text, and whether that is wide."""

    def __init__(self, files: FileSystem, warn: Callable[[str], None]) -> None:
        self._files, self._warn = files, warn

    def _path(self, machine: MachineView, name: int, wide: int) -> Path | int:
        return self._files.resolve(_text(machine, name, wide))

    def look_for(self, name: str) -> int:
        """A missing settings file seldom stops a guest, but it does change the terrain."""
        path = self._files.resolve(name)
        node = path if isinstance(path, int) else self._files.find(path)
        if node in (NO_FILE, NO_FOLDER):
            self._warn(
                f"The guest looked for the file {name[-80:]}, and was told that it does not exist. "
                "If it should, list it under [[data]]."
            )
        return node

    @shim("tgen_file_find")
    def find(self, machine: MachineView, name: Text, wide: int) -> int:
        return self.look_for(_text(machine, name, wide))

    @shim("tgen_file_find_quietly")
    def find_quietly(self, machine: MachineView, name: Text, wide: int) -> int:
        path = self._path(machine, name, wide)
        return path if isinstance(path, int) else self._files.find(path)

    @shim("tgen_file_create")
    def create(self, machine: MachineView, name: Text, wide: int, folder: int) -> int:
        path = self._path(machine, name, wide)
        return path if isinstance(path, int) else self._files.create(path, is_folder=bool(folder))

    @shim("tgen_file_remove")
    def remove(self, machine: MachineView, name: Text, wide: int, folder: int) -> int:
        path = self._path(machine, name, wide)
        return path if isinstance(path, int) else self._files.remove(path, is_folder=bool(folder))

    @shim("tgen_file_rename")
    def rename(
        self, machine: MachineView, old: Text, wide: int, new: Text, new_wide: int, replaces: int
    ) -> int:
        if isinstance(source := self._path(machine, old, wide), int):
            return source
        if isinstance(target := self._path(machine, new, new_wide), int):
            return target
        return self._files.rename(source, target, replaces=bool(replaces))

    @shim("tgen_file_enter")
    def enter(self, machine: MachineView, name: Text, wide: int) -> int:
        path = self._path(machine, name, wide)
        return path if isinstance(path, int) else self._files.enter(path)

    @shim("tgen_file_next")
    def next_match(self, machine: MachineView, pattern: Text, wide: int, last: WideText) -> int:
        path = self._files.resolve(_text(machine, pattern, wide), is_pattern=True)
        if isinstance(path, int):
            return path
        name, node = self._files.next_match(path, _text(machine, last, wide=True))
        if name:
            machine.write(last, to_wide(f"{name}\0"))
        return node

    @shim("tgen_file_full_path")
    def full_path(self, machine: MachineView, name: Text, wide: int, to: Pointer, room: U32) -> U32:
        """The whole path's length. It is written, with a NUL, only if that fits."""
        text = _text(machine, name, wide)
        if not isinstance(path := self._files.resolve(text, is_pattern=True), int):
            text = spell(path) + "\\" * bool(path and text.endswith(("/", "\\")))
        data = encode(f"{text}\0", wide=bool(wide))
        length = len(data) // (2 if wide else 1) - 1
        if length < room:
            machine.write(to, data)
        return length

    @shim("tgen_narrow")
    def narrow(self, machine: MachineView, name: WideText, to: Pointer) -> None:
        machine.write(to, to_ansi(_text(machine, name, wide=True)))

    @shim("tgen_file_size")
    def size(self, machine: MachineView, node: int) -> U32:
        return len(self._files.content(node))

    @shim("tgen_file_resize")
    def resize(self, machine: MachineView, node: int, size: U64) -> None:
        self._files.resize(node, size)

    @shim("tgen_file_read")
    def read(self, machine: MachineView, node: int, position: U64, to: Pointer, size: U32) -> U32:
        data = self._files.content(node)[position : position + size]
        machine.write(to, bytes(data))
        return len(data)

    @shim("tgen_file_write")
    def write(self, machine: MachineView, node: int, position: U64, at: Pointer, size: U32) -> None:
        self._files.write(node, position, size, lambda: machine.read(at, size))


def _text(machine: MachineView, address: int, wide: int) -> str:
    """One character more than a path may have, so that a longer one is refused and not cut."""
    limit = LONGEST_PATH + 1
    return read_windows_text(machine, address, limit, wide=bool(wide)) if address else ""
