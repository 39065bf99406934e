"""Putting one of tgen's own DLLs beside a guest."""

from pathlib import Path

from tgen.emulator.guest import AnyGuest
from tgen.emulator.images.helper_dll import HelperDll
from tgen.emulator.memory.regions import DATA


def add_helper(machine: AnyGuest, path: Path) -> dict[str, int]:
    """Gives its exports."""
    dll = HelperDll(path)
    base = machine.add_code(bytes(dll.size), path.name)
    image, exports = dll.at(base)
    machine.patch(base, image)
    for span in dll.writable:
        machine.protect(base + span.start, base + span.stop, DATA, path.name)
    return exports
