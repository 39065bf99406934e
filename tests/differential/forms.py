"""Every form of every instruction up to SSE4.2, found by walking the opcode tables."""

import functools
import random
import re
from itertools import product

import capstone

from tests.differential.bench import (
    AF,
    C0,
    C1,
    C2,
    C3,
    CF,
    FLAGS,
    MEMORY,
    OF,
    OPERAND,
    PF,
    SF,
    STACK,
    ZF,
    Piece,
    word,
)

_DECODER = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_32)
_PREFIXES = {0x26, 0x2E, 0x36, 0x3E, 0x64, 0x65, 0x66, 0x67, 0xF0, 0xF2, 0xF3}
IMMEDIATES = (0, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 0x1B, 0x4E, 0x7F, 0x80, 0xB1, 0xFF)

ESTIMATES = r"f(sin|cos|sincos|ptan|patan|2xm1|yl2x|yl2xp1)|(rcp|rsqrt)[sp]s"
"""CPUs differ in their last bits."""
_LEFT_OUT = re.compile(
    "|".join(
        (
            ESTIMATES,
            # Transfers of control and whole saved states, which programs.py covers.
            r"j.*|l?call|ljmp|loop.*|i?ret.*|fn?(save|stenv)|f(rstor|ldenv)|fx(save|rstor)|popfd?",
            # The system's, and those whose results belong to one machine or moment.
            r"int.*|in|out|ins[bwd]|outs[bwd]|hlt|cli|sti|sys.*|ud.|bound|arpl|l[defgs]s|lar|lsl",
            r"[ls][gil]dt|[ls]msw|[ls]tr|ver[rw]|clts|.*inv.*|r[ds].*|wr.*|cpuid|getsec|swapgs",
            r"monitor.*|mwait.*|clac|stac|clgi|stgi|skinit|encl.|pconfig|clzero|ptwrite|u?mo?n.*",
            # Later than SSE4.2, or one maker's own.
            r"v.*|x(save|rstor|begin|abort|end|test|[gs]etbv|store|crypt|sha).*|montmul|bnd.*",
            r"sha1.*|sha256.*|aes.*|pclmul.*|gf2.*|ad[co]x|movdir.*|cl(wb|demote|flushopt)|.*ssp.",
            r"extrq|insertq|movnts[sd]|femms|pf.*|pi2f.|pswapd|pavgusb|pmulhrw|.*ssbsy|saveprevssp",
            r"tpause|umwait|fn?(disi|eni)8087_nop|fsetpm|fstpnce",
        )
    )
)
_UNDEFINED_FLAGS = {
    r"and|or|xor|test": AF,
    r"i?mul": SF | ZF | AF | PF,
    r"i?div": FLAGS,
    r"bs[fr]": FLAGS & ~ZF,
    r"[lt]zcnt": FLAGS & ~(ZF | CF),
    r"bt[crs]?": OF | SF | AF | PF,
    r"s[ah][lr]|sh[lr]d": AF | OF,
    r"r[oc][lr]": OF,
    r"aa[as]": OF | SF | ZF | PF,
    r"aa[dm]": OF | AF | CF,
    r"da[as]": OF,
}
_CONDITIONS = {r"f[iu]?comp*|ftst": C0 | C2 | C3, r"fxam|fninit": C0 | C1 | C2 | C3}
STRINGS = r"(movs|cmps|stos|lods|scas)[bwd]"


def _look_up(table, mnemonic):
    return next((value for pattern, value in table.items() if re.fullmatch(pattern, mnemonic)), 0)


def _encodings(rng):
    """Each opcode with memory, with two registers, and with one register twice."""
    for prefix, escape in product(("", "66", "f2", "f3"), ("", "0f", "0f38", "0f3a")):
        for opcode in range(256):
            if not escape and (opcode in _PREFIXES or opcode == 0x0F):
                continue
            start = bytes.fromhex(f"{prefix}{escape}{opcode:02x}")
            is_x87 = not escape and 0xD8 <= opcode <= 0xDF
            if 0xA0 <= opcode <= 0xA3 and not escape:
                yield start + bytes.fromhex(word(OPERAND)), "memory"
                continue
            for field in rng.sample(range(8), 8):
                tail = bytes([rng.choice(IMMEDIATES), *rng.choices((0, 0x80, 0xFF), k=3)])
                yield start + bytes([0x43 | field << 3, 0x10]) + tail, "memory"  # [ebx + 16]
                for other in rng.sample(range(8), 8 if is_x87 or opcode == 0xAE else 2):
                    tail = bytes([rng.choice(IMMEDIATES)]) + tail[1:]
                    modrm = 0xC0 | field << 3 | other
                    yield start + bytes([modrm]) + tail, "" if is_x87 else "two"
                if not is_x87:
                    yield start + bytes([0xC0 | field * 9]) + tail, "same"


def _shape(operands):
    for pattern, name in (
        (r"\b(e[a-d]x|e[sd]i|ebp)\b", "r32"),
        (r"\b([a-d]x|[sd]i|bp)\b", "r16"),
        (r"\b[a-d]l\b", "r8"),
        (r"\b[a-d]h\b", "high"),
        (r"mm\d", "mm"),
        (r"st\([1-7]\)", "st"),
        (r"-?\b(0x\w+|\d+)\b", "n"),
    ):
        operands = re.sub(pattern, name, operands)
    return operands


def _setup(name, operands):
    """Code that keeps the instruction inside the bench's memory, and its result defined."""
    code = f"bb{word(OPERAND - 16)}" if "[ebx" in operands else ""
    if re.fullmatch(STRINGS, name) and "xmm" not in operands or "maskmov" in name:  # noqa: RUF021
        return f"be{word(OPERAND)} bf{word(OPERAND + 36)} 0fb6c9 c1e905"  # ecx below 8
    if name in ("leave", "enter"):
        return f"bd{word(STACK + 8)}"
    if name == "xlatb":
        return f"bb{word(MEMORY)} 247f"
    if re.fullmatch("bt[crs]?", name) and (index := re.search(r"\], e?(\w\w)$", operands)):
        number = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"].index(index[1])
        return f"{code} c1{0xF8 + number:02x}18"  # sar index, 24
    if name in ("shld", "shrd") and operands.endswith("cl") and not re.search(", e", operands):
        return f"{code} 80e1ef"  # a count below 16
    if name == "ldmxcsr":
        return f"{code} 816310{word(0xE040)} 814b10{word(0x1F80)}"  # exceptions stay masked
    if name == "fldcw":
        return f"{code} 804b107f 804b1102"
    if name == "fbld":
        return f"{code} 816310{word(0x7777_7777)} 816314{word(0x9999_9999)} 806318 77"
    if name == "fnstsw":  # after a comparison, which defines the condition bits
        return f"{code} d9e4 dbe2"
    return code


def is_fit(mnemonic, operands, code):
    name = mnemonic.split()[-1]
    is_string = re.fullmatch(STRINGS, name) and "xmm" not in operands
    return not (
        _LEFT_OUT.fullmatch(name)
        or (" " in mnemonic and not is_string)
        or (is_string and code[0] == 0xF2 and name[:4] not in ("cmps", "scas"))
        or re.search(r"\b([c-gs]s(?!:)|[cd]r\d+|st\([4-7]\)|bnd\d)(?!\w)", operands)
        or (re.search(r"\be?sp\b", operands) and name not in ("push", "pop", "mov", "lea"))
        or (name.startswith("bt") and re.search(r"\], e?bx", operands))
        or (name == "bswap" and operands[0] != "e")
        or (re.fullmatch(r"sh[lr]d .*, \w\w, 0x\w+", f"{name} {operands}") and code[-1] & 16)
        or name in ("enter", "prefetchwt1")
    )


def piece_of(mnemonic, operands, code):
    name = mnemonic.split()[-1]
    undefined, conditions = _look_up(_UNDEFINED_FLAGS, name), _look_up(_CONDITIONS, name)
    if undefined & OF and re.fullmatch(r"s[ah][lr]d?|r[oc][lr]", name):
        if operands.endswith(", 1"):
            undefined &= ~OF
        elif name in ("shl", "sal", "shr") and not re.match("e|dword", operands):
            undefined |= CF  # the count may pass the operand's width
    setup, after = _setup(name, operands), ""
    if setup[10:] or not setup.startswith("bb") and setup:  # noqa: RUF021
        undefined |= AF | OF
    if name == "fnstsw":  # without the record of exceptions
        after = "b000" if operands == "ax" else "c6431000"
    if name in ("fprem", "fprem1"):  # how far one step gets differs between CPUs
        after = f"dfe0 f6c404 74{len(code) + 2:02x} {code.hex()} eb{0xF7 - len(code):02x} 31c0"
        undefined, conditions = AF, C2
    whole = bytes.fromhex(setup) + code + bytes.fromhex(after)
    return Piece(f"{mnemonic} {operands}".strip(), whole, FLAGS & ~undefined, conditions)


@functools.cache
def forms(seed=15):
    """One piece for each mnemonic and shape of operands; three where there is an immediate."""
    found, seen = {}, {}
    for code, kind in _encodings(random.Random(seed)):
        for _, size, mnemonic, operands in _DECODER.disasm_lite(code, 0, 1):
            shape = _shape(operands)
            same = kind == "same" and len(set(operands.split(", ")[:2])) == 1 and "," in operands
            key = (mnemonic, shape, same, code[0] == 0x66 and mnemonic == "push")
            texts = seen.setdefault(key, set())
            wanted = 3 if shape.endswith(", n") and not same else 1
            if len(texts) < wanted and operands not in texts:  # noqa: SIM102
                if is_fit(mnemonic, operands, code[:size]):
                    texts.add(operands)
                    found[piece_of(mnemonic, operands, code[:size])] = None
    return list(found)


def mnemonic(piece):
    return re.sub(r"^(rep\w*|lock) ", "", piece.name).split()[0]


def family(piece):
    if re.search(r"\bmm\d", piece.name) or piece.name == "emms":
        return "mmx"
    if "xmm" in piece.name:
        return "packed" if piece.name[0] == "p" else "sse"
    return "x87" if piece.name[0] == "f" else "integer"


FAMILIES = ("integer", "x87", "sse", "packed", "mmx")
