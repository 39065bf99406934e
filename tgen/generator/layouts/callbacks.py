"""The box that a guest fills through `set_block`. Its code is binaries/layouts/box.c."""

import struct
from collections.abc import Callable

import numpy as np

from tgen.emulator.guest import AnyGuest
from tgen.profile.schema.layout import VoxelLayout
from tgen.profile.schema.layout_tables import Getter, Setter
from tgen.profile.shapes import Axis
from tgen.terrain.layers import NUMBER_TYPES
from tgen.terrain.palette import Role
from tgen.terrain.rings import Bounds

_ORIGIN = struct.Struct("<2I")
_SAVED = {32: ("ecx", "edx"), 64: ("rdi", "rsi", "rdx", "rcx", "r8", "r9")}
"""The registers that the entries put below the return address."""

Exports = Callable[[str], int]


def install(
    machine: AnyGuest, export: Exports, name: str, callback: Getter, locate: Callable[..., int]
) -> int:
    """Tell the helper a callback's signature, and give its address."""
    cpu, places = machine.architecture, {}
    homes, size = machine.abi.places(callback.convention, ["word"] * len(callback.args))
    for value, number, field in callback.places():
        home, saved = homes[number], _SAVED[cpu.bits]
        word = (
            saved.index(home)
            if isinstance(home, str)
            else len(saved) + 1 + home // cpu.pointer_size
        )
        places[value] = (word, -1 if field is None else field)
    values = [number for value in ("x", "y", "z", "id") for number in places.get(value, (0, -1))]
    pops = size * machine.abi.rules(callback.convention).callee_pops
    returns = callback.returns % 2**32 if isinstance(callback, Setter) else 0
    machine.write(export(f"{name}_signature"), struct.pack("<8i2I", *values, pops, returns))

    entry = export(name)
    if callback.replaces is not None:
        replaced = locate(callback.replaces)
        machine.patch(replaced, cpu.jump(replaced, entry))
    return entry


class Box:
    """Voxels [z, y, x] on the guest's heap, for the chunks within `bounds`. They start as air."""

    def __init__(
        self, machine: AnyGuest, export: Exports, layout: VoxelLayout, bounds: Bounds
    ) -> None:
        self._machine, self._layout, self._record = machine, layout, export("box")
        self._corner = bounds[:2]
        width, length = ((bounds[n + 2] - bounds[n] + 1) * layout.size for n in (0, 1))
        dtype, air = NUMBER_TYPES[layout.type], layout.palette.first(Role.AIR)
        self.axes = [
            Axis("x", layout.size, dtype.itemsize),
            Axis("y", layout.size, dtype.itemsize * width),
            Axis("z", layout.levels, dtype.itemsize * width * length),
        ]
        """Of one chunk."""
        empty, plane = air.id if air else 0, self.axes[2].stride
        self._cells = machine.alloc(plane * layout.levels)
        for z in range(layout.levels if empty else 0):
            machine.write(self._cells + z * plane, np.full(width * length, empty, dtype).data)

        origin = (bounds[0] * layout.size, bounds[1] * layout.size, layout.bottom)
        words = (each % 2**32 for each in (*origin, width, length, layout.levels))
        record = struct.pack("<6I", *words) + machine.architecture.pack_pointer(self._cells)
        record += struct.pack("<3I", dtype.itemsize, dtype.kind == "i", empty % 2**32)
        machine.write(self._record, record)

    def move_to(self, x: int, y: int) -> None:
        """Make a box of one chunk stand for this one."""
        self._corner = x, y
        if self._layout.set_block and self._layout.set_block.coordinates == "world":
            origin = (each * self._layout.size % 2**32 for each in (x, y))
            self._machine.write(self._record, _ORIGIN.pack(*origin))

    def address_of(self, x: int, y: int) -> int:
        across = (x - self._corner[0]) * self.axes[0].stride
        down = (y - self._corner[1]) * self.axes[1].stride
        return self._cells + (across + down) * self._layout.size
