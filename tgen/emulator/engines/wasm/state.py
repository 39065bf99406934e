"""The plan of the one linear memory: the engine's own state, and above it the guest's 4 GiB.

Translated code adds `GUEST` to every guest address. WebAssembly's sum does not wrap round, so no
guest address can reach the state.
"""

from enum import IntEnum
from typing import NamedTuple

GENERAL = ("eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi")

WORDS = (
    *GENERAL,
    "eip",
    *("kind", "fa", "fb"),  # the arithmetic flags, as the last operation on them: see `Flags`
    "direction",  # 1 or -1
    "other_flags",
    "mxcsr",
    "soft",  # `SOFT` while MXCSR has any of `MODE_BITS`
    *("fcw", "fsw"),  # x87: the control word and the condition bits
    "top",  # the offset of ST(0) from `ST`, modulo 128
    "tags",  # bit n of every byte says that ST(n) holds a value
    "ticks",  # how often the clock was read
    *("reason", "detail"),  # why the run ended
    "deepest",  # how many calls may nest; 0 interrupts the run
)
XMM = 0x100
ST = 0x180
CPU_END = 0x200

DIRTY = 0x2_0000
"""A byte for each guest page: not 0 once it, or one beside it, may have been written. Nothing is
mapped just below."""
PROTECTION = DIRTY + (1 << 20)
"""A byte for each guest page: whether it may be read and written, as `Protection`."""
DIRECTORY = PROTECTION + (1 << 20)
"""A word for each guest page: the offset of its leaf from `LEAVES`. Then the same for soft code."""
LEAVES = DIRECTORY + (8 << 20)
"""A leaf has a word for each byte of a page: where in the table its function is, or 0."""
GUEST = 80 << 20

MODE_BITS = 0xE040
"""Those of MXCSR that change results: flush to zero, rounding, and denormals are zero."""
SOFT = 1 << 31
"""While MXCSR is unusual, a return has this bit flipped, so that no ordinary code takes it."""
OTHER_FLAGS = 0x24_4000
"""NT, AC and ID, which programs flip to learn whether the CPU is a 386, a 486, or has a `cpuid`."""
EVERY_BYTE = 0x0101_0101


class Flags(IntEnum):
    """How `kind`, `fa` and `fb` stand for the flags."""

    EXPLICIT = 0  # fa is EFLAGS
    RESULT = 1  # fa is the result with its sign extended; fb holds CF, AF and OF in their places
    ADD = 2  # of fa and fb
    SUBTRACT = 3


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


def offset(word: str) -> int:
    return 4 * WORDS.index(word)


def peek(word: str) -> str:
    return f"(load offset={offset(word)} 0)"


def poke(word: str, value: str | int) -> str:
    return f"(store offset={offset(word)} 0 {value})"


def stack_slot(index: int | str) -> str:
    """The operands of a load or store of ST(n), given the variable `top`."""
    return f"offset={ST} (and (add top (shl {index} 4)) 112)"


def function_at(address: str | int, *, may_be_soft: bool) -> str:
    """The table index of the function at a guest address. Index 0 asks the host for it."""
    if isinstance(address, int) and not may_be_soft:
        leaf = f"(load offset={DIRECTORY + 4 * (address >> 12)} 0)"
        return f"(load offset={LEAVES + 4 * (address & 4095)} {leaf})"
    page = f"(shl (shr_u {address} 12) 2)"
    if may_be_soft:
        page = f"(or {page} (shr_u {peek('soft')} 9))"
    leaf = f"(load offset={DIRECTORY} {page})"
    return f"(load offset={LEAVES} (add {leaf} (shl (and {address} 4095) 2)))"
