"""The one way between host and guest, the same on every engine.

The guest reaches the host by running a slot: `fxsave [CONTROL_PAGE]; int3`. Slot 0 is the return
address of every call, and each other slot is a shim. The host re-enters through `fxrstor`. So
the FPU's state rests in guest memory, where a snapshot holds it like any other page.

An import that nothing supplies is bound to an unmapped address of its own, so calling it, or
reading it as data, is a page fault that names it.
"""

import struct

from tgen import limits
from tgen.emulator.abi import from_extended
from tgen.emulator.address_space import AddressSpace
from tgen.emulator.engines.protocol import Engine, Stop, Vector
from tgen.emulator.memory import CODE, CONTROL_PAGE, DATA, GATE_START, PAGE, TRAPS_START, Region
from tgen.emulator.shims import Shim
from tgen.errors import LimitError

_CODE = Region(GATE_START, 8 * PAGE, CODE, "gate")
"""The runtime's own shims take slots too, and must leave a caller 2,016."""

_TARGET, _RESULT = CONTROL_PAGE + 512, CONTROL_PAGE + 516
XMM_AREA = CONTROL_PAGE + 160
"""XMM0 to XMM7, 16 bytes each, while the host is running."""
_SAVE_FPU = b"\x0f\xae\x05" + struct.pack("<I", CONTROL_PAGE)
_LOAD_FPU = b"\x0f\xae\x0d" + struct.pack("<I", CONTROL_PAGE)
_PUSH_RESULT = b"\xdd\x05" + struct.pack("<I", _RESULT)
_JUMP = b"\xff\x25" + struct.pack("<I", _TARGET)
_SLOT = _SAVE_FPU + b"\xcc"

_ENTER, _ENTER_WITH_FLOAT, RETURN = GATE_START, GATE_START + 32, GATE_START + 64
_SLOTS = (_CODE.end - RETURN) // len(_SLOT)
_TRAP_SIZE = 256


class Gate:
    def __init__(self, space: AddressSpace) -> None:
        self.shims: dict[int, Shim] = {}
        self._traps: dict[str, int] = {}
        space.map(_CODE)
        space.map(Region(CONTROL_PAGE, PAGE, DATA, "gate data"))
        space.write(_ENTER, _LOAD_FPU + _JUMP)
        space.write(_ENTER_WITH_FLOAT, _LOAD_FPU + _PUSH_RESULT + _JUMP)
        space.write(RETURN, _SLOT * _SLOTS)
        # As Windows starts a thread: 53-bit precision, exceptions masked, an empty x87 stack.
        space.write(CONTROL_PAGE, struct.pack("<H22xI", 0x027F, 0x1F80))

    def add_shim(self, shim: Shim) -> int:
        if len(self.shims) + 1 >= _SLOTS:
            raise LimitError(f"A machine holds at most {_SLOTS - 1} shims.")
        address = RETURN + (len(self.shims) + 1) * len(_SLOT)
        self.shims[address] = shim
        return address

    def add_trap(self, name: str) -> int:
        if name not in self._traps and len(self._traps) >= limits.IMPORTS:
            raise LimitError(f"The binaries have more than {limits.IMPORTS:,} unknown imports.")
        return self._traps.setdefault(name, TRAPS_START + len(self._traps) * _TRAP_SIZE)

    def trap_at(self, address: int) -> str | None:
        traps = self._traps.items()
        return next((name for name, start in traps if 0 <= address - start < _TRAP_SIZE), None)

    @staticmethod
    def slot_reached(stop: Stop) -> int | None:
        slot = stop.registers.eip - len(_SAVE_FPU)
        return slot if stop.vector == Vector.BREAKPOINT and slot in _CODE else None

    @staticmethod
    def entry(engine: Engine, target: int, float_result: float | None = None) -> int:
        """The EIP that leads to `target`, with a shim's result on the x87 stack if it has one."""
        if float_result is None:
            engine.write(_TARGET, struct.pack("<I", target))
            return _ENTER
        engine.write(_TARGET, struct.pack("<Id", target, float_result))
        return _ENTER_WITH_FLOAT

    @staticmethod
    def take_float(engine: Engine) -> float | None:
        """Empty the x87 stack, as a caller would, and give what was on top."""
        status, tags, top = struct.unpack("<2xHB27x10s", engine.read(CONTROL_PAGE, 42).tobytes())
        if not tags:
            return None
        engine.write(CONTROL_PAGE + 2, struct.pack("<HB", status & ~0x3800, 0))
        return from_extended(top)
