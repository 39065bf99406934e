"""The instructions that Unicorn gets wrong with no fault, and the remedy for each."""

import functools
import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from tgen.emulator.engines.decoding import LONGEST, PREFIXES, decode, prefixes, usual_spelling

_ODD_ADDRESSING = frozenset(b"\x64\x65\x67")  # FS, GS and 16 bits


class Instruction(NamedTuple):
    address: int
    code: bytes
    mnemonic: str
    operands: str

    @property
    def prefixes(self) -> bytes:
        return prefixes(self.code)

    @property
    def modrm_at(self) -> int:
        """Where the byte that follows the opcode is."""
        start = len(self.prefixes)
        if self.code[start] == 0xC4:  # VEX
            return start + 4
        if self.code[start] == 0x0F:
            return start + (3 if self.code[start + 1] in (0x38, 0x3A) else 2)
        return start + 1


class Vectors(Enum):
    """Where the result of a routine on XMM registers goes."""

    TO_FIRST = auto()
    TO_XMM0 = auto()


@dataclass(frozen=True)
class Routine:
    """A function of binaries/softfloat/unicorn/ runs in its place."""

    name: str
    vectors: Vectors | None = None
    refuses: str = ""
    """If given, the routine only checks for this, and then the instruction itself runs."""


@dataclass(frozen=True)
class Wrap:
    """It is right with some code before or after it."""

    before: bytes = b""
    after: bytes = b""


@dataclass(frozen=True)
class CopySource:
    """It is right once its source is not also its destination."""


@dataclass(frozen=True)
class Refuse:
    what: str


Remedy = Routine | Wrap | CopySource | Refuse

_CLEAR_FLAGS = bytes.fromhex("39c0")  # cmp eax, eax
_ENTER_MMX = bytes.fromhex("0f6fc0")  # movq mm0, mm0
_FLIP_CARRY = bytes.fromhex("f5")  # cmc
_ROUTINES = """
    fprem fprem1 fscale fxtract fisttp fbstp f2xm1 fyl2x fyl2xp1 fsin fcos fsincos fptan fpatan
    bextr bzhi rdtsc rdtscp rdrand
"""
_FLUSHING = "{} with flush-to-zero or denormals-are-zero set"

_ALWAYS: dict[str, Remedy] = {
    **{name: Routine(name) for name in _ROUTINES.split()},
    **dict.fromkeys(("fldpi", "fldl2t", "fldl2e", "fldlg2", "fldln2"), Routine("load_constant")),
    **{name: Routine(name, Vectors.TO_FIRST) for name in ("dpps", "dppd")},
    **dict.fromkeys(("pcmpestri", "pcmpistri"), Routine("compare_strings", Vectors.TO_FIRST)),
    **dict.fromkeys(("pcmpestrm", "pcmpistrm"), Routine("compare_strings", Vectors.TO_XMM0)),
    **dict.fromkeys(("fcomi", "fucomi", "fcompi", "fucompi"), Wrap(before=_CLEAR_FLAGS)),
    "ldmxcsr": Routine("ldmxcsr", refuses=_FLUSHING.format("ldmxcsr")),
    "fxrstor": Routine("fxrstor", refuses=_FLUSHING.format("code")),  # the gate's, as a rule
    "xrstor": Routine("fxrstor", refuses=_FLUSHING.format("xrstor")),
    "emms": Wrap(before=_ENTER_MMX),
    "blsi": Wrap(after=_FLIP_CARRY),
}
# Jumps, calls and returns, which cannot move to a stub; and the long `nop` of compilers.
_RUNS_AS_SPELLED = re.compile(rb"[\x70-\x7f\xc2\xc3\xcc\xe0-\xe3\xe8-\xeb\xff]|\x0f[\x1f\x80-\x8f]")
_HORIZONTAL = re.compile(r"p?h(add|sub)\w+")
_SSSE3 = re.compile(r"p(shufb|h(add|sub)\w+|maddubsw|sign.|mulhrsw|abs.|alignr)")
# Unicorn runs AVX as if it were SSE. The rest are AMD's alone, and no cpuid here offers them.
_REFUSED = re.compile(r"v(?!er[rw]$).*|pf.*|pi2f.|pswapd|pavgusb|pmulhrw|extrq|insertq|ad[co]x")
_BMI = {"andn", "bextr", "blsi", "blsmsk", "blsr", "bzhi", "mulx", "pdep", "pext"}
_BMI |= {"rorx", "sarx", "shlx", "shrx"}


def remedy_for(instruction: Instruction) -> Remedy | None:
    _, code, mnemonic, operands = instruction
    body = code.lstrip(PREFIXES)
    is_vex = body[:1] in (b"\xc4", b"\xc5", b"\x62") and body[1:2] >= b"\xc0"
    if (is_vex and mnemonic not in _BMI) or _REFUSED.fullmatch(mnemonic):
        return Refuse(mnemonic)
    if mnemonic.startswith("maskmov") and 0x67 in instruction.prefixes:
        return Refuse(f"{mnemonic} through a 16-bit address")
    remedy = _ALWAYS.get(mnemonic)
    if mnemonic in ("cvtpi2ps", "cvtpi2pd") and "[" in operands:
        remedy = Routine(mnemonic, Vectors.TO_FIRST)
    elif mnemonic == "rdrand" and 0x66 in instruction.prefixes:
        remedy = Routine("rdrand16")
    elif _HORIZONTAL.fullmatch(mnemonic) and len(set(operands.split(", "))) == 1:
        remedy = CopySource()
    elif operands.startswith("mm") and _SSSE3.fullmatch(mnemonic):
        remedy = Wrap(before=_ENTER_MMX)
    is_odd = "[" in operands and _ODD_ADDRESSING.intersection(instruction.prefixes)
    if isinstance(remedy, Routine) and is_odd:
        return Refuse(f"{mnemonic} through FS, GS or a 16-bit address")
    return remedy


@functools.lru_cache(maxsize=1 << 15)
def first_flaw(code: bytes, count: int) -> tuple[Instruction, Remedy] | None:
    """Among the first `count` instructions. Its address is from the start of `code`."""
    decoded = 0
    for start, size, mnemonic, operands in decode(code, 0, count):
        given = code[start : start + size]
        instruction = Instruction(start, usual_spelling(given), mnemonic, operands)
        if given.lstrip(PREFIXES).startswith(b"\x0f\xc2"):  # the CPU reads 3 bits of a predicate
            instruction = instruction._replace(code=instruction.code[:-1] + bytes([given[-1] & 7]))
        if mnemonic == "lock neg":  # whose flags Unicorn gets wrong; and there is one thread
            instruction = instruction._replace(code=b"\x3e" + given.replace(b"\xf0", b"", 1))
        if remedy := remedy_for(instruction):
            return instruction, remedy
        if instruction.code != given and not _RUNS_AS_SPELLED.match(given.lstrip(PREFIXES)):
            return instruction, Wrap()
        decoded, count = start + size, count - 1
    if count and len(code) - decoded >= LONGEST:
        # No CPU runs this, but Unicorn might, and then on into code that was not looked at.
        return Instruction(decoded, code[decoded : decoded + 1], "", ""), Refuse("")
    return None
