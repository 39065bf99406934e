"""Reading the files that a game had open, from the copies that `tgen capture` put in its dump."""

from collections.abc import Sequence

from tgen.emulator.dumped.services import unserved
from tgen.emulator.images.dump import OpenFile
from tgen.emulator.view import MachineControl

_INVALID = -22


class OpenFiles:
    """Their positions are part of the snapshot."""

    def __init__(self, machine: MachineControl, files: Sequence[OpenFile]) -> None:
        self._machine, self._files = machine, {each.descriptor: each for each in files}
        self.positions = {each.descriptor: each.position for each in files}
        """Replaced and never changed, so that a snapshot can hold it."""

    def read(self, descriptor: int, to: int, size: int, position: int | None = None) -> int:
        file = self._find(descriptor, "read")
        start = self.positions[file.descriptor] if position is None else position
        if count := max(min(size, file.size - start), 0):
            self._machine.write(to, self._machine.read(file.address + start, count))
        if position is None:
            self.positions = self.positions | {file.descriptor: start + count}
        return count

    def seek(self, descriptor: int, offset: int, whence: int) -> int:
        file = self._find(descriptor, "lseek")
        starts = (0, self.positions[file.descriptor], file.size)
        if (whence := whence % 2**32) >= len(starts) or (position := starts[whence] + offset) < 0:
            return _INVALID
        self.positions = self.positions | {file.descriptor: position}
        return position

    def _find(self, descriptor: int, call: str) -> OpenFile:
        if (file := self._files.get(descriptor % 2**32)) is None:
            raise unserved(f"{call} on a file that capture.open_files does not name")
        return file
