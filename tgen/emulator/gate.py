"""The one way between host and guest, the same on every engine.

The guest reaches the host by running a slot: `fxsave [control page]; int3`. Slot 0 is the return
address of every call, and each other slot is a shim. The host re-enters through `fxrstor`. So
the FPU's state rests in guest memory, where a snapshot holds it like any other page.
"""

import struct

from tgen.emulator.cpu.architecture import IP, Architecture
from tgen.emulator.cpu.values import from_extended
from tgen.emulator.engines.protocol import Stop, Vector
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.pages import Memory
from tgen.emulator.memory.regions import CODE, DATA, PAGE, Region
from tgen.emulator.shims import Shim
from tgen.errors import LimitError

SIZE = 33 * PAGE
_CODE_SIZE = 8 * PAGE
"""The runtime's own shims take slots too, and must leave a caller 2,016."""
_SAVE_FPU, _LOAD_FPU, _PUSH_DOUBLE, _JUMP = (
    b"\x0f\xae\x05",
    b"\x0f\xae\x0d",
    b"\xdd\x05",
    b"\xff\x25",
)
_SLOT_SIZE = 8
_ENTER, _ENTER_WITH_FLOAT, _FIRST_SLOT = 0, 32, 64
_XMM, _TARGET = 160, 512


class Gate:
    def __init__(
        self, space: AddressSpace, architecture: Architecture, start: int, x87: int, mxcsr: int
    ) -> None:
        self.code = Region(start, _CODE_SIZE, CODE, "gate")
        self.control_page = control = start + SIZE - PAGE
        self.spare_word = control + PAGE - architecture.pointer_size
        """For code that the host writes, which can trust no register after a call."""
        self.returned = start + _FIRST_SLOT
        self.shims: dict[int, Shim] = {}
        self._architecture, self._last_slot = architecture, self.returned
        space.map(self.code, Region(control, PAGE, DATA, "gate data"))
        load, jump = (_LOAD_FPU, control), (_JUMP, control + _TARGET)
        push = _PUSH_DOUBLE, control + _TARGET + architecture.pointer_size
        for at, steps in ((_ENTER, (load, jump)), (_ENTER_WITH_FLOAT, (load, push, jump))):
            code = b""
            for opcode, address in steps:
                code += architecture.on_memory(opcode, start + at + len(code), address)
            space.write(start + at, code)
        slots = range(self.returned, self.code.end, _SLOT_SIZE)
        saves = (architecture.on_memory(_SAVE_FPU, slot, control) for slot in slots)
        space.write(self.returned, b"\xcc".join(saves) + b"\xcc")
        space.write(control, struct.pack("<H22xI", x87, mxcsr))

    def add_slot(self) -> int:
        if self._last_slot + _SLOT_SIZE == self.code.end:
            count = (self._last_slot - self.returned) // _SLOT_SIZE
            raise LimitError(f"A machine holds at most {count} shims.")
        self._last_slot += _SLOT_SIZE
        return self._last_slot

    def add_shim(self, shim: Shim) -> int:
        self.shims[slot := self.add_slot()] = shim
        return slot

    def slot_reached(self, stop: Stop) -> int | None:
        slot = stop.registers[IP] + 1 - _SLOT_SIZE
        return slot if stop.vector == Vector.BREAKPOINT and slot in self.code else None

    def xmm(self, number: int) -> int:
        """Where that register's 16 bytes are while the host is running."""
        return self.control_page + _XMM + 16 * number

    def entry(self, memory: Memory, target: int, on_x87: float | None = None) -> int:
        """The address that leads to `target`, with a shim's result on the x87 stack if given."""
        result = b"" if on_x87 is None else struct.pack("<d", on_x87)
        memory.write(self.control_page + _TARGET, self._architecture.pack_pointer(target) + result)
        return self.code.start + (_ENTER_WITH_FLOAT if result else _ENTER)

    def take_float(self, memory: Memory) -> float | None:
        """Empty the x87 stack, as a caller would, and give what was on top."""
        status, tags, top = struct.unpack("<2xHB27x10s", memory.read(self.control_page, 42).data)
        if not tags:
            return None
        memory.write(self.control_page + 2, struct.pack("<HB", status & ~0x3800, 0))
        return from_extended(top)
