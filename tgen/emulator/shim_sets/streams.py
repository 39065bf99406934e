"""As much of Visual C++ 2012's iostreams as a game needs to read its seed and build short texts.

No file ever opens. A `.cfg` file seems to, and each integer read from any stream is the seed.
"""

import struct

from tgen.emulator import FaultKind, GuestFault, Machine
from tgen.emulator.shim_sets.msvc_strings import INLINE_BYTES, STRING_BYTES, read_string
from tgen.emulator.shims import Pointer, shim

# The mangled template arguments of narrow and wide streams.
C = "DU?$char_traits@D@std@@"
W = "_WU?$char_traits@_W@std@@"

_STATE_OFFSET = 12


class Streams:
    def __init__(self) -> None:
        self.seed = 0
        self.assign_string = 0
        """The guest's own `std::string::assign(pointer, length)`."""
        self._text = b""
        """What the one live string stream holds."""
        self._opening_config = False

    def save(self) -> tuple[bytes, bool]:
        return self._text, self._opening_config

    def load(self, saved: tuple[bytes, bool]) -> None:
        self._text, self._opening_config = saved

    @shim(
        f"??0?$basic_ios@{C}@std@@IAE@XZ",
        f"??0?$basic_ios@{W}@std@@IAE@XZ",
        f"??0?$basic_streambuf@{C}@std@@IAE@XZ",
        convention="thiscall",
    )
    def construct(self, machine: Machine, this: Pointer) -> Pointer:
        return this

    @shim(f"??0?$basic_streambuf@{W}@std@@IAE@XZ", convention="thiscall")
    def construct_wide_buffer(self, machine: Machine, this: Pointer) -> Pointer:
        # Inlined code follows these pointers to the bounds of an empty buffer.
        pointers = {12: 4, 16: 8, 28: 20, 32: 24, 44: 36, 48: 40}
        fields = {4: machine.alloc(4), 8: 0, 20: 0, 24: 0, 36: 0, 40: 0, 60: 0}
        _set_fields(machine, this, fields | {at: this + to for at, to in pointers.items()})
        return this

    @shim(f"??0?$basic_istream@{C}@std@@QAE@PAV?$basic_streambuf@{C}@1@_N@Z", convention="thiscall")
    def construct_input(
        self, machine: Machine, this: Pointer, buffer: Pointer, standard: int, most_derived: int
    ) -> Pointer:
        return this

    @shim(f"??0?$basic_iostream@{C}@std@@QAE@PAV?$basic_streambuf@{C}@1@@Z", convention="thiscall")
    def construct_text(
        self, machine: Machine, this: Pointer, buffer: Pointer, most_derived: int
    ) -> Pointer:
        self._text = b""
        # Inlined destructors write through these.
        _set_fields(machine, this, {at: this + at for at in (36, 40, 52, 56, 68, 72)})
        return this

    @shim(f"??0?$basic_iostream@{W}@std@@QAE@PAV?$basic_streambuf@{W}@1@@Z", convention="thiscall")
    def construct_wide_text(
        self, machine: Machine, this: Pointer, buffer: Pointer, most_derived: int
    ) -> Pointer:
        return this

    @shim(
        *(
            f"??1?$basic_{kind}@{width}@std@@UAE@XZ"
            for kind in ("ios", "streambuf", "iostream")
            for width in (C, W)
        ),
        f"??1?$basic_istream@{C}@std@@UAE@XZ",
        f"?_Init@?$basic_streambuf@{C}@std@@IAEXXZ",
        f"?_Osfx@?$basic_ostream@{C}@std@@QAEXXZ",
        convention="thiscall",
    )
    def do_nothing(self, machine: Machine, this: Pointer) -> None:
        """These streams own nothing to set up, flush or free."""

    @shim("?_Ios_base_dtor@ios_base@std@@CAXPAV12@@Z")
    def destroy_base(self, machine: Machine, base: Pointer) -> None:
        """There is no locale to release."""

    @shim(f"?setg@?$basic_streambuf@{C}@std@@IAEXPAD00@Z", convention="thiscall")
    def set_read_area(
        self, machine: Machine, this: Pointer, first: Pointer, next: Pointer, last: Pointer
    ) -> None:
        """Nothing is ever read from a buffer."""

    @shim("?_Fiopen@std@@YAPAU_iobuf@@PBDHH@Z")
    def open_file(self, machine: Machine, path: bytes, mode: int, sharing: int) -> Pointer:
        self._opening_config = path.lower().endswith(b".cfg")
        return 0

    @shim(f"?setstate@?$basic_ios@{C}@std@@QAEXH_N@Z", convention="thiscall")
    def set_state(self, machine: Machine, this: Pointer, state: int, rethrow: int) -> None:
        _set_fields(machine, this, {_STATE_OFFSET: 0 if self._opening_config else state})
        self._opening_config = False

    @shim(f"??5?$basic_istream@{C}@std@@QAEAAV01@AAH@Z", convention="thiscall")
    def read_integer(self, machine: Machine, this: Pointer, target: Pointer) -> Pointer:
        machine.write_u32(target, self.seed)
        return this

    @shim(f"??6?$basic_ostream@{C}@std@@QAEAAV01@H@Z", convention="thiscall")
    def append_integer(self, machine: Machine, this: Pointer, number: int) -> Pointer:
        self._append(b"%d" % number)
        return this

    # The compiler puts the next three inside the program, so a profile names them in [replace].

    @shim("stream_append_text")
    def append_text(self, machine: Machine, stream: Pointer, text: bytes) -> Pointer:
        self._append(text)
        return stream

    @shim("stream_append_string")
    def append_string(self, machine: Machine, stream: Pointer, string: Pointer) -> Pointer:
        self._append(read_string(machine, string))
        return stream

    @shim("stream_text", convention="thiscall")
    def text(self, machine: Machine, this: Pointer, result: Pointer) -> Pointer:
        """Fill an empty string through the guest's own code, so that the guest can free it."""
        machine.write(result, struct.pack("<16xII", 0, INLINE_BYTES - 1))
        copy = machine.alloc(len(self._text) + 1)
        machine.write(copy, self._text)
        machine.call(self.assign_string, copy, len(self._text), convention="thiscall", this=result)
        machine.free(copy)
        return result

    def _append(self, piece: bytes) -> None:
        if len(self._text) + len(piece) > STRING_BYTES:
            raise GuestFault(
                FaultKind.HOST_LIMIT,
                f"Host limit: a string stream grew past {STRING_BYTES:,} bytes.",
            )
        self._text += piece


def _set_fields(machine: Machine, this: int, fields: dict[int, int]) -> None:
    """One read and one write, since each is a round trip on the native engine."""
    first = min(fields)
    content = bytearray(machine.read(this + first, max(fields) + 4 - first))
    for offset, value in fields.items():
        struct.pack_into("<I", content, offset - first, value % (1 << 32))
    machine.write(this + first, bytes(content))
