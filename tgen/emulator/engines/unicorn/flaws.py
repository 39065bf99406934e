"""The instructions that Unicorn gets wrong with no fault, and the remedy for each."""

import functools
import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

LONGEST_INSTRUCTION = 15
_PREFIXES = bytes.fromhex("26 2e 36 3e 64 65 66 67 f0 f2 f3")
_REPEATS = frozenset(b"\xf2\xf3")
_SELECTORS = _REPEATS | {0x66}  # in SSE, each makes an opcode another instruction
_ODD_ADDRESSING = frozenset(b"\x64\x65\x67")  # FS, GS and 16 bits


class Instruction(NamedTuple):
    address: int
    code: bytes
    mnemonic: str
    operands: str

    @property
    def prefixes(self) -> bytes:
        return self.code[: len(self.code) - len(self.code.lstrip(_PREFIXES))]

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
    """A function of binaries/unicorn/ runs in its place."""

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
_X87_ROUTINES = """
    fprem fprem1 fscale fxtract fisttp fbstp fldpi fldl2t fldl2e fldlg2 fldln2
    f2xm1 fyl2x fyl2xp1 fsin fcos fsincos fptan fpatan
"""
_FLUSHING = "{} with flush-to-zero or denormals-are-zero set"

_ALWAYS: dict[str, Remedy] = {
    **{name: Routine(name) for name in (*_X87_ROUTINES.split(), "bextr", "bzhi")},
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
_HORIZONTAL = re.compile(r"p?h(add|sub)\w+")
_SSSE3 = re.compile(r"p(shufb|h(add|sub)\w+|maddubsw|sign.|mulhrsw|abs.|alignr)")
# Unicorn runs AVX as if it were SSE. The rest are AMD's alone, and no cpuid here offers them.
_REFUSED = re.compile(r"v(?!er[rw]$).*|pf.*|pi2f.|pswapd|pavgusb|pmulhrw|extrq|insertq|ad[co]x")
_BMI = {"andn", "bextr", "blsi", "blsmsk", "blsr", "bzhi", "mulx", "pdep", "pext"}
_BMI |= {"rorx", "sarx", "shlx", "shrx"}


def remedy_for(instruction: Instruction) -> Remedy | None:
    _, code, mnemonic, operands = instruction
    body = code.lstrip(_PREFIXES)
    is_vex = body[:1] in (b"\xc4", b"\xc5", b"\x62") and body[1:2] >= b"\xc0"
    if (is_vex and mnemonic not in _BMI) or _REFUSED.fullmatch(mnemonic):
        return Refuse(mnemonic)
    selectors = _SELECTORS.intersection(instruction.prefixes)
    if selectors >= _REPEATS or (len(selectors) > 1 and "mm" in operands):
        return Refuse(f"{mnemonic} with prefixes that contradict each other")
    remedy = _ALWAYS.get(mnemonic)
    if mnemonic in ("cvtpi2ps", "cvtpi2pd") and "[" in operands:
        remedy = Routine(mnemonic, Vectors.TO_FIRST)
    elif _HORIZONTAL.fullmatch(mnemonic) and len(set(operands.split(", "))) == 1:
        remedy = CopySource()
    elif operands.startswith("mm") and _SSSE3.fullmatch(mnemonic):
        remedy = Wrap(before=_ENTER_MMX)
    if isinstance(remedy, Routine) and _ODD_ADDRESSING.intersection(instruction.prefixes):
        return Refuse(f"{mnemonic} through FS, GS or a 16-bit address")
    return remedy


@functools.lru_cache(maxsize=1 << 15)
def first_flaw(code: bytes, count: int) -> tuple[Instruction, Remedy] | None:
    """Among the first `count` instructions. Its address is from the start of `code`."""
    decoded = 0
    for start, size, mnemonic, operands in _decoder().disasm_lite(code, 0, count):
        instruction = Instruction(start, code[start : start + size], mnemonic, operands)
        if remedy := remedy_for(instruction):
            return instruction, remedy
        decoded, count = start + size, count - 1
    if count and len(code) - decoded >= LONGEST_INSTRUCTION:
        # No CPU runs this, but Unicorn might, and then on into code that was not looked at.
        return Instruction(decoded, code[decoded : decoded + 1], "", ""), Refuse("")
    return None


@functools.cache
def _decoder() -> Any:
    import capstone  # slow to import, and many commands run no guest

    return capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_32)
