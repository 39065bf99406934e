"""The plan of the linear memory: the engine's own state, and above it the guest's 4 GiB.

Translated code adds `GUEST` to every linear address. WebAssembly's sum does not wrap round, so no
guest address can reach the state. A guest of more than 4 GiB has a second memory to itself.
"""

from enum import IntEnum
from typing import NamedTuple

from tgen import limits
from tgen.emulator.engines.wasm.layout import ADDRESS_BITS, MARGIN, WINDOW_BITS, Layout
from tgen.emulator.memory.regions import PAGE, round_up

GENERAL = ("ax", "cx", "dx", "bx", "sp", "bp", "si", "di", *(f"r{n}" for n in range(8, 16)))

WORDS = (
    *GENERAL,
    "ip",
    *("kind", "fa", "fb"),  # the arithmetic flags, as the last operation on them: see `Flags`
    "stack_base",  # RSP less its linear address
    "direction",  # 1 or -1
    "other_flags",
    "mxcsr",
    "soft",  # `SOFT` while MXCSR has any of `MODE_BITS`
    "uppers",  # bit n says that YMMn's upper half is in use, and bit 16 + n ZMMn's; else it is 0
    *("fcw", "fsw"),  # x87: the control word and the condition bits
    "top",  # the offset of ST(0) from `ST`, modulo 128
    "tags",  # bit n of every byte says that ST(n) holds a value
    *(f"k{n}" for n in range(8)),
    "ticks",  # how often the clock was read
    *("reason", "detail"),  # why the run ended
    "deepest",  # how many calls may nest; 0 interrupts the run
)
"""Each has 8 bytes, of which most use 4."""
ST = 0x180
ZMM = 0x200
CPU_END = SCRATCH = ZMM + 32 * 64
"""An instruction may use 256 bytes here. Then comes the stack of binaries/softfloat."""

_STEP = 0x1_0000  # whole pages on any host
_PAGES = round_up((limits.WASM_ADDRESS_BYTES + MARGIN) // PAGE, _STEP)
DIRTY = 2 * _STEP
"""A byte for each linear page: not 0 once it, or one beside it, may have been written. Nothing is
mapped just below."""
PROTECTION = DIRTY + _PAGES
"""A byte for each linear page: whether it may be read and written, as `Protection`."""
DIRECTORY = PROTECTION + _PAGES
"""Two words for each linear page: the offset of its leaf from `LEAVES`, and that for soft code."""
WINDOWS = DIRECTORY + 8 * _PAGES
"""8 bytes for each window of a 64-bit guest: its addresses less their linear ones."""
LEAVES = WINDOWS + (8 << ADDRESS_BITS - WINDOW_BITS)
"""A leaf has a word for each byte of a page: where in the table its function is, or 0."""
LEAVES_END = LEAVES + (64 << 20)
GUEST = LEAVES_END + _STEP

MODE_BITS = 0xE040
"""Those of MXCSR that change results: flush to zero, rounding, and denormals are zero."""
SOFT = 1 << 31
"""While MXCSR is unusual, a return has this bit flipped, so that no ordinary code takes it."""
OTHER_FLAGS = 0x24_4000
"""NT, AC and ID, which programs flip to learn whether the CPU is a 386, a 486, or has a `cpuid`."""
EVERY_BYTE = 0x0101_0101
_OFFSETS = {word: 8 * index for index, word in enumerate(WORDS)}


class Flags(IntEnum):
    """How `kind`, `fa` and `fb` stand for the flags."""

    EXPLICIT = 0  # fa is EFLAGS
    RESULT = 1  # fa is the result, extended to 32 bits; fb holds CF, AF and OF in their places
    ADD = 2  # of fa and fb
    SUBTRACT = 3
    WIDE = 4  # is added to those three for 64 bits


class Reason(IntEnum):
    NONE = 0
    EXCEPTION = 1  # `detail` is its vector
    READ = 2  # `detail` is the address, as for the next two
    WRITE = 3
    EXECUTE = 4
    UNKNOWN = 5  # no form of the instruction is translated
    REFUSED = 6  # this one is not
    X87_STACK = 7
    STALE = 8  # the code was overwritten since it was translated
    LOST = 9  # a trap lost the registers
    HOST = 10  # the host knows why


class Dialect(NamedTuple):
    """The ways in which one function may be translated."""

    check_nans: bool = False
    """The host's NaNs are not those of x86."""
    check_protection: bool = False
    """The host's pages are larger than the guest's, so they cannot enforce its protection."""
    soft: bool = False
    """SSE arithmetic runs in software, which is right whatever MXCSR says."""
    careful: bool = False
    """Keep the state up to date at every instruction, so that a trap loses nothing."""
    fs: int = 0
    gs: int = 0
    gate: range = range(0)
    """These three are the snapshot's."""
    layout: Layout = Layout()


def offset(word: str) -> int:
    return _OFFSETS[word]


def number(value: int, bits: int = 32) -> str:
    """A constant whose type does not depend on the statement that it is in."""
    return f"{value % (1 << 64)}L" if bits == 64 else f"{value % (1 << 32)}I"


def peek(word: str, bits: int = 32) -> str:
    return f"(i{bits}.load offset={_OFFSETS[word]} 0I)"


def poke(word: str, value: str | int, bits: int = 32) -> str:
    value = number(value, bits) if isinstance(value, int) else value
    return f"(i{bits}.store offset={_OFFSETS[word]} 0I {value})"


def stack_slot(index: int | str) -> str:
    """The operands of a load or store of ST(n), given the variable `top`."""
    return f"offset={ST} (and (add top (shl {index} 4)) 112)"


def vector_slot(register: int, lane: int = 0) -> str:
    """The same for 16 bytes of a vector register."""
    return f"offset={ZMM + 64 * register + 16 * lane} 0I"
