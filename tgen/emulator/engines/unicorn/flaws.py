"""The instructions that Unicorn gets wrong with no fault, and the remedy for each."""

import functools
import re
from dataclasses import dataclass
from enum import Enum, auto

from tgen.emulator.engines.decoding import LONGEST, REX, decode, prefixes, usual_spelling
from tgen.emulator.engines.unicorn.instruction import Instruction

_ODD_ADDRESSING = frozenset(b"\x64\x65\x67")  # FS, GS and short addresses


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
class KeepUnwritten:
    """A 32-bit `cmpxchg` writes EAX or its operand, and the other keeps its upper half."""


@dataclass(frozen=True)
class Refuse:
    what: str


Remedy = Routine | Wrap | CopySource | KeepUnwritten | Refuse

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
    "fxrstor64": Routine("fxrstor", refuses=_FLUSHING.format("fxrstor")),
    "emms": Wrap(before=_ENTER_MMX),
    "blsi": Wrap(after=_FLIP_CARRY),
}
# Jumps, calls and returns, which cannot move to a stub; and the long `nop` of compilers.
_RUNS_AS_SPELLED = re.compile(
    rb"[\x70-\x7f\xc2\xc3\xcc\xe0-\xe3\xe8-\xeb]|\x0f[\x05\x1f\x80-\x8f]|\xcd\x80"
    rb"|\xff[\x10-\x2f\x50-\x6f\x90-\xaf\xd0-\xef]"
)
_PADDED = re.compile(rb"\x66+(?=\x64?[\x48-\x4f][\x8b\x8d])")
"""How 64-bit linkers fill out the code that finds a thread's variables."""
_HORIZONTAL = re.compile(r"p?h(add|sub)\w+")
_SSSE3 = re.compile(r"p(shufb|h(add|sub)\w+|maddubsw|sign.|mulhrsw|abs.|alignr)")
# Unicorn runs AVX as if it were SSE. No cpuid here offers the rest, but a dump's CPU may have.
_REFUSED = re.compile(
    r"v(?!er[rw]$).*|pf.*|pi2f.|pswapd|pavgusb|pmulhrw|extrq|insertq|ad[co]x"
    r"|xsave.*|xrstor.*|xgetbv|sha(1|256).*|gf2p8.*|(rd|wr)([fg]sbase|pkru)|rd(seed|pid)"
    r"|x(begin|end|test|abort)|movdir.*|clwb|clflushopt|clzero"
)
_BMI = {"andn", "bextr", "blsi", "blsmsk", "blsr", "bzhi", "mulx", "pdep", "pext"}
_BMI |= {"rorx", "sarx", "shlx", "shrx"}


def remedy_for(instruction: Instruction) -> Remedy | None:
    mnemonic, operands, body = instruction.mnemonic, instruction.operands, instruction.body
    is_vex = body[0] in b"\xc4\xc5\x62" and (instruction.bits == 64 or body[1:2] >= b"\xc0")
    if (is_vex and mnemonic not in _BMI) or _REFUSED.fullmatch(mnemonic):
        return Refuse(mnemonic)
    short = f"a {instruction.bits // 2}-bit address"
    if mnemonic.startswith("maskmov") and 0x67 in instruction.prefixes:
        return Refuse(f"{mnemonic} through {short}")
    remedy = _ALWAYS.get(mnemonic)
    if mnemonic in ("cvtpi2ps", "cvtpi2pd") and "[" in operands:
        remedy = Routine(mnemonic, Vectors.TO_FIRST)
    elif mnemonic == "rdrand" and 0x66 in instruction.prefixes and not instruction.is_wide:
        remedy = Routine("rdrand16")
    elif _HORIZONTAL.fullmatch(mnemonic) and len(set(operands.split(", "))) == 1:
        remedy = CopySource()
    elif operands.startswith("mm") and _SSSE3.fullmatch(mnemonic):
        remedy = Wrap(before=_ENTER_MMX)
    elif not remedy and instruction.bits == 64:
        remedy = _in_long_mode(instruction)
    is_odd = "[" in operands and _ODD_ADDRESSING.intersection(instruction.prefixes)
    if isinstance(remedy, Routine) and is_odd:
        return Refuse(f"{mnemonic} through FS, GS or {short}")
    return remedy


def _in_long_mode(instruction: Instruction) -> Remedy | None:
    name, is_wide = instruction.mnemonic.rpartition(" ")[2], instruction.is_wide
    if name in ("shld", "shrd", "rorx") and instruction.is_relative:
        return Wrap()  # Unicorn counts the distance from before the immediate
    if name == "pdep" and not is_wide:  # a mov to itself clears the result's upper half
        high, low = divmod(instruction.reg, 8)
        return Wrap(after=bytes([0x40 | 5 * high, 0x89, 0xC0 | 9 * low]))
    if instruction.body[:2] == b"\x0f\xb1" and not is_wide and 0x66 not in instruction.prefixes:
        return KeepUnwritten()
    return None


def _respelled(given: Instruction) -> Instruction:
    """As Unicorn understands it."""
    code, bits, body = given.code, given.bits, given.body
    padding = len(match[0]) if bits == 64 and (match := _PADDED.match(code)) else 0
    spelled = bytearray(code[:padding] + usual_spelling(code[padding:], bits))
    if body.startswith(b"\x0f\xc2"):  # the CPU reads 3 bits of a predicate
        spelled[-1] &= 7
    is_mmx = given.operands.startswith("mm") and _SSSE3.fullmatch(given.mnemonic)
    if given.extension and (is_mmx or body[0] in b"\xc6\xc7"):  # REX.R is idle here
        spelled[len(given.prefixes) - 1] &= ~4
    if given.mnemonic == "lock neg":  # whose flags Unicorn gets wrong; and there is one thread
        spelled = bytearray(b"\x3e" + spelled.replace(b"\xf0", b"", 1))
    return given._replace(code=bytes(spelled))


@functools.lru_cache(maxsize=1 << 15)
def first_flaw(code: bytes, count: int, bits: int) -> tuple[Instruction, Remedy] | None:
    """Among the first `count` instructions. Its address is from the start of `code`."""
    decoded = 0
    for start, size, mnemonic, operands in decode(code, 0, count, bits):
        given = code[start : start + size]
        instruction = _respelled(Instruction(start, given, mnemonic, operands, bits))
        body = given[len(instruction.prefixes) :]
        if remedy := remedy_for(instruction):
            return instruction, remedy
        if instruction.code != given:
            if not _RUNS_AS_SPELLED.match(body):
                return instruction, Wrap()
            if body[0] == 0xFF and any(each in REX for each in prefixes(given, bits)[:-1]):
                return instruction, Refuse(f"{mnemonic} with an idle REX prefix")
        decoded, count = start + size, count - 1
    if count and len(code) - decoded >= LONGEST:
        # No CPU runs this, but Unicorn might, and then on into code that was not looked at.
        return Instruction(decoded, code[decoded : decoded + 1], "", "", bits), Refuse("")
    return None
