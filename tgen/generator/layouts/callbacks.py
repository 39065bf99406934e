"""The box that a guest fills through `set_block`. Its code is binaries/layouts/box.c."""

import struct
from collections.abc import Callable

import numpy as np

from tgen.emulator.guest import AnyGuest
from tgen.emulator.modules import Module
from tgen.profile.schema.layout import VoxelLayout
from tgen.profile.schema.layout_tables import Getter, Setter
from tgen.profile.shapes import Axis
from tgen.terrain.layers import NUMBER_TYPES
from tgen.terrain.palette import Role
from tgen.terrain.rings import Bounds

_ORIGIN = struct.Struct("<2I")
_BOX = struct.Struct("<10I")
_IN_REGISTERS = {"cdecl": 0, "stdcall": 0, "thiscall": 1, "fastcall": 2}
_FIRST_ON_STACK = 3  # after ecx, edx and the return address


def install(
    machine: AnyGuest, helper: Module, name: str, callback: Getter, locate: Callable[..., int]
) -> int:
    """Tell the helper a callback's signature, and give its address."""
    in_registers, places = _IN_REGISTERS[callback.convention], {}
    for value, number, field in callback.places():
        word = number if number < in_registers else _FIRST_ON_STACK + number - in_registers
        places[value] = (word, -1 if field is None else field)
    values = [number for value in ("x", "y", "z", "id") for number in places.get(value, (0, -1))]
    pops = 0 if callback.convention == "cdecl" else 4 * max(len(callback.args) - in_registers, 0)
    returns = callback.returns % 2**32 if isinstance(callback, Setter) else 0
    machine.write(helper.export(f"{name}_signature"), struct.pack("<8i2I", *values, pops, returns))

    entry = helper.export(name)
    if callback.replaces is not None:
        replaced = locate(callback.replaces)
        machine.patch(replaced, b"\xe9" + struct.pack("<i", entry - replaced - 5))
    return entry


class Box:
    """Voxels [z, y, x] on the guest's heap, for the chunks within `bounds`. They start as air."""

    def __init__(
        self, machine: AnyGuest, helper: Module, layout: VoxelLayout, bounds: Bounds
    ) -> None:
        self._machine, self._layout, self._record = machine, layout, helper.export("box")
        self._corner = bounds[:2]
        width, length = ((bounds[n + 2] - bounds[n] + 1) * layout.size for n in (0, 1))
        dtype, air = NUMBER_TYPES[layout.type], layout.palette.first(Role.AIR)
        self.axes = [
            Axis("x", layout.size, dtype.itemsize),
            Axis("y", layout.size, dtype.itemsize * width),
            Axis("z", layout.height, dtype.itemsize * width * length),
        ]
        """Of one chunk."""
        empty, plane = air.id if air else 0, self.axes[2].stride
        self._cells = machine.alloc(plane * layout.height)
        for z in range(layout.height if empty else 0):
            machine.write(self._cells + z * plane, np.full(width * length, empty, dtype).data)

        origin = (bounds[0] * layout.size, bounds[1] * layout.size, layout.bottom)
        cells = (self._cells, dtype.itemsize, dtype.kind == "i", empty)
        words = (*origin, width, length, layout.height, *cells)
        machine.write(self._record, _BOX.pack(*(word % 2**32 for word in words)))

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
