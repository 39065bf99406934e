"""Every form of 64-bit code, of AVX and its companions, and of the AVX-512 that is translated."""

import functools
import random
import re
from itertools import product

import capstone

from tests.differential.bench import AF, CF, FLAGS, PF, SF, Piece
from tests.differential.forms import ESTIMATES, IMMEDIATES, STRINGS, is_fit, piece_of
from tgen.emulator.engines.wasm.instructions.avx512 import NAMES

_PREFIXES = {0x26, 0x2E, 0x36, 0x3E, 0x62, 0x64, 0x65, 0x66, 0x67, 0xC4, 0xC5, 0xF0, 0xF2, 0xF3, 15}
_OTHER_MAKERS = r"vfn?m(add|sub|addsub|subadd)[sp][sd]|vpermil2.*|vgf2.*"
_BMI = {"andn|bls.*|bzhi": AF | PF, "bextr": AF | PF | SF, "mulx|pdep|pext|...x": 0}
_BX, _BP, _SI, _DI, _R11 = 3, 5, 6, 7, 11


def _tail(rng):
    return bytes([rng.choice((*IMMEDIATES, 63, 64)), *rng.choices((0, 0x80, 0xFF), k=7)])


def _modrms(rng, displacement, fields):
    """With [rbx + displacement], with two registers, and with one twice."""
    for field in rng.sample(range(8), fields):
        yield bytes([0x43 | field << 3, displacement])
        yield bytes([0xC0 | field << 3 | rng.randrange(8)])
        yield bytes([0xC0 | field * 9])


def _legacy(rng):
    for prefix, escape in product(("", "66", "f2", "f3"), ("", "0f", "0f38", "0f3a")):
        for opcode, is_wide in product(range(256), (0, 8)):
            if escape or not (opcode in _PREFIXES or opcode >> 4 == 4 or opcode >> 2 == 0x28):
                for modrm in _modrms(rng, 0x20, 8):
                    rex = f"{0x40 | is_wide | rng.choice((0, 0, 1, 4, 5)):02x}"
                    rex = rex if is_wide or rng.random() < 0.7 else ""
                    yield bytes.fromhex(f"{prefix}{rex}{escape}{opcode:02x}") + modrm + _tail(rng)


def _vex(rng, bits):
    for table, prefix, length, wide, opcode in product(
        (1, 2, 3), range(4), (0, 4), (0, 128), range(256)
    ):
        if (
            table == 2 and opcode >> 2 == 0x24
        ):  # a gather: register 1, [rbx + 32 + 4 * index 2], mask 3
            yield bytes([0xC4, 0xE2, wide | 12 << 3 | length | prefix, opcode, 0x4C, 0x93, 0x20])
            continue
        for modrm in _modrms(rng, 0x20, 8 if opcode in (0x71, 0x72, 0x73, 0xAE, 0xF3) else 3):
            for other in (0, rng.randrange(bits // 4), modrm[0] & 7):
                high = rng.choice((0, 0x20, 0x80, 0xA0)) * (bits == 64)
                start = [0xC4, 0xE0 ^ high | table, wide | (15 - other) << 3 | length | prefix]
                yield bytes([*start, opcode]) + modrm + _tail(rng)
    for predicate, prefix in product(range(34), range(4)):
        yield bytes([0xC5, 0xE8 | prefix, 0xC2, 0xC1, predicate])


def _evex(rng):
    for table, prefix, wide, opcode in product((1, 2, 3), range(4), (0, 128), range(256)):
        for length, mask in product((0, 32, 64), (0, 3, 0x85)):
            for modrm, other in product(_modrms(rng, 1, 2), (0, rng.randrange(32))):
                high = rng.choice((0, 0, 0x10, 0x80, 0x20)) | (modrm[0] >= 0xC0) * rng.choice(
                    (0, 0x40)
                )
                fields = [0xF0 ^ high | table, wide | (15 - other % 16) << 3 | 4 | prefix]
                fields.append(length | mask | (other < 16) * 8)
                yield bytes([0x62, *fields, opcode]) + modrm + _tail(rng)


def _shape(operands):
    for pattern, name in (
        (r"\[.*\]", "[]"),
        (r"\b(r[a-d]x|r[sd]i|rbp|r\d+)\b", "Q"),
        (r"\b(e[a-d]x|e[sd]i|ebp|r\d+d)\b", "D"),
        (r"\b([a-d]x|[sd]i|bp|r\d+w)\b", "W"),
        (r"\b([a-d]l|[sd]il|bpl|r\d+b)\b", "B"),
        (r"\b[a-d]h\b", "H"),
        (r"(mm|k|st\()\d+", r"\1"),
        (r"-?\b(0x\w+|\d+)\b", "n"),
    ):
        operands = re.sub(pattern, name, operands)
    return operands


def _walk(encodings, bits, is_wanted):
    """One for each mnemonic and shape of operands; two where there is an immediate."""
    decoder, seen = capstone.Cs(capstone.CS_ARCH_X86, bits // 8), {}
    for code in encodings:
        for _, size, name, operands in decoder.disasm_lite(code, 0, 1):
            shape, parts = _shape(operands), operands.split(", ")
            texts = seen.setdefault((name, shape, len(set(parts)) < len(parts)), set())
            has_room = len(texts) < 1 + shape.endswith(", n") and operands not in texts
            if has_room and is_wanted(name, operands, code[:size]):
                texts.add(operands)
                yield name, operands, code[:size]


def _pointers(kind, operands, before=32):
    found = re.search(r"\[(.bx|r11)", operands)
    return kind.move(_R11 if found[1] == "r11" else _BX, kind.operand - before) if found else ""


def _is_fit_legacy(name, operands, code):
    as_narrow = re.sub(r"\br(sp|bx)\b", r"e\1", operands)
    return (
        is_fit(re.sub("(movs|cmps|stos|lods|scas)q", r"\1d", name), as_narrow, code)
        and not re.fullmatch(r"popfq|fx.*64|pcmpestr.|fprem.*|fnstsw|fbld|fldcw|ldmxcsr", name)
        and not (name.startswith("bt") and re.search(r"\], [^0-9]", operands))
        and not (re.match("sh[lr]d", name) and re.search(r", (\w\w|r\d+w), ", operands))
        and not re.search(r"\bspl\b|\[(?!rbx|r11|r[sd]i\])|[fg]s:", operands)
        and not (name == "movsxd" and 0x66 in code[:1])
    )


@functools.cache
def long_forms(kind):
    pieces = []
    for mnemonic, operands, code in _walk(_legacy(random.Random(15)), 64, _is_fit_legacy):
        name, setup = mnemonic.split()[-1], _pointers(kind, operands)
        like = piece_of(name, operands, code)
        flags = (
            like.flags & ~CF
            if re.fullmatch("s[ah][lr]", name) and _shape(operands)[0] in "WBHwb"
            else like.flags
        )
        if (
            re.fullmatch(f"{STRINGS}|(movs|cmps|stos|lods|scas)q", name) and "xmm" not in operands
        ) or "maskmov" in name:
            setup = f"{kind.move(_SI, kind.operand)} {kind.move(_DI, kind.operand + 72)} 83e107"
            flags &= ~AF
        elif name == "leave":
            setup = kind.move(_BP, kind.operand)
        elif name == "xlatb":
            setup = kind.move(_BX, kind.operand)
        pieces.append(
            Piece(f"{mnemonic} {operands}", bytes.fromhex(setup) + code, flags, like.conditions)
        )
    return pieces


def _is_fit_vex(name, operands, code):
    is_left_out = re.fullmatch(f"v({ESTIMATES})|{_OTHER_MAKERS}|v(ld|st)mxcsr", name)
    is_long_length = name.startswith("vpcmpestr") and code[2] & 128
    return not (is_left_out or is_long_length or re.search(r"\b[er]sp\b", operands))


@functools.cache
def vex_forms(kind):
    """The masks' own instructions are among them if the kind has AVX-512, and are all then."""
    pieces = []
    for name, operands, code in _walk(_vex(random.Random(15), kind.bits), kind.bits, _is_fit_vex):
        setup = _pointers(kind, operands)
        if "gather" in name:  # small indexes: vpsrad or vpsrlq
            setup += "c5ed72e21d" if "gatherd" in name else "c5ed73d23d"
        elif name == "vmaskmovdqu":
            setup = kind.move(_DI, kind.operand)
        undefined = next((flags for each, flags in _BMI.items() if re.fullmatch(each, name)), 0)
        if name[0] != "k" or kind.has_avx512:
            pieces.append(
                Piece(f"{name} {operands}", bytes.fromhex(setup) + code, FLAGS & ~undefined)
            )
    return pieces


@functools.cache
def evex_forms(kind):
    def is_wanted(name, operands, code):
        return name in NAMES and not re.search(r"\b[er]sp\b", operands)

    return [
        Piece(f"{name} {operands}", bytes.fromhex(_pointers(kind, operands, 0)) + code)
        for name, operands, code in _walk(_evex(random.Random(15)), 64, is_wanted)
    ]
