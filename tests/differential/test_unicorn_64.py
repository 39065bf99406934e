"""In 64-bit code too, Unicorn gives the real CPU's result or refuses the instruction by name."""

import functools
import math
import random
import re
import struct
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest

from tests.differential.bench import Bench, Piece
from tests.differential.comparing import level_nans, unflushed
from tgen.emulator.cpu.architecture import X86_64, Registers64
from tgen.emulator.engines.decoding import PREFIXES, REX, decode, rex
from tgen.emulator.engines.protocol import Vector
from tgen.emulator.engines.table import ENGINES
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.regions import CODE, DATA, PAGE, Region, round_up
from tgen.emulator.snapshot import Snapshot

FIELDS = {  # as fxsave has them, and then as they are popped
    "control": ("<u2", 0), "status": ("<u2", 2), "tags": ("u1", 4), "mxcsr": ("<u4", 24),
    "st": (("u1", (8, 16)), 32), "xmm": (("u1", (16, 16)), 160), "registers": (("<u8", 16), 512),
    "flags": ("<u8", 640), "stop": ("<u8", 648), "memory": (("u1", 128), 656),
}  # fmt: skip
STATE = np.dtype(FIELDS)
DRIVER, LIVE, STATES, PIECES = (0x7123_4560_0000 + (n << 20) for n in range(4))
PIECE, NEXT, END = range(LIVE + 2048, LIVE + 2072, 8)
STORE, OPERAND, STACK = DRIVER + 256, LIVE + 688, LIVE + 752
CF, PF, AF, ZF, SF, DF, OF = 0x1, 0x4, 0x10, 0x40, 0x80, 0x400, 0x800
FLAGS = CF | PF | AF | ZF | SF | OF

LEFT_OUT = re.compile(
    r"f(sin|cos|sincos|ptan|patan|2xm1|yl2x|yl2xp1|prem1?)|(rcp|rsqrt)[sp]s|rd.*|cpuid"
    r"|j.*|l?call|ljmp|loop.*|i?ret.*|int.*|sys.*|ud.|x(begin|abort)|enter|leave|popfq?|xlatb"
    r"|fn?(save|stenv|stsw)|f(rstor|ldenv|ldcw|bld)|fx(save|rstor).*|ldmxcsr|maskmov.*|f.*8087.*"
    r"|(in|out)(s[bwd])?|l[fgs]s|lar|lsl|[ls][gil]dt|[ls]msw|[ls]tr|ver[rw]|monitor.*|mwait.*|vm.*"
    r"|inv.*|pause"  # which AMD makes an xchg after REX.B
)
UNDEFINED = {
    r"and|or|xor|test": AF, r"i?mul": SF | ZF | AF | PF, r"i?div": FLAGS, r"bs[fr]": FLAGS & ~ZF,
    r"[lt]zcnt": FLAGS & ~(ZF | CF), r"bt[crs]?": OF | SF | AF | PF, r"r[oc][lr]": OF,
    r"s[ah][lr]d?": AF | OF, r"andn|bls(i|r|msk)|bzhi": AF | PF, r"bextr": AF | SF | PF,
}  # fmt: skip


class Form(NamedTuple):
    name: str
    operands: str
    code: bytes

    def placed(self, at):
        """With its pointers, or its distance from RIP, leading to the operand."""
        code, setup = self.code, b""
        if re.search(r"\[r(bx|11|[sd]i)", self.operands):
            pointers = {"48bb": -16, "49bb": -16, "48be": 0, "48bf": 32}
            for move, offset in pointers.items():
                setup += bytes.fromhex(move) + struct.pack("<Q", OPERAND + offset)
            setup += bytes.fromhex("49c7c202000000")  # mov r10, 2
            setup += bytes.fromhex("b903000000") * self.name.startswith("rep")  # mov ecx, 3
        if "[rip" in self.operands:
            code = code.replace(b"DIST", struct.pack("<i", OPERAND - at - len(code)))
        return setup + code + X86_64.jump(at + len(setup + code), STORE)


def encodings():
    starts = [
        bytes.fromhex(f"{prefix}{extension}{escape}{opcode:02x}")
        for prefix, escape, opcode in product(
            ("", "66", "f2", "f3", "f0"), ("", "0f", "0f38", "0f3a"), range(256)
        )
        for extension in ("", "45", "48", "4d")
        if opcode
        not in {"": PREFIXES + REX + b"\x0f\xc4\xc5\x62", "0f": b"\x38\x3a"}.get(escape, b"")
    ]
    starts += (  # BMI
        bytes([0xC4, high | table, wide | other << 3 | prefix, opcode])
        for high, wide, prefix, opcode in product(
            (0xE0, 0x40), (0, 0x80), range(4), range(240, 248)
        )
        for table, other in ((2, 3), (2, 9), (3, 15))
    )
    rng = random.Random(64)
    for start, field in product(starts, rng.sample(range(8), 8)):
        tail = bytes([rng.choice((0, 1, 3, 7, 9, 13, 0x27, 0x4E, 0x81, 0xEF))]) + b"\x80" * 7
        for addressing in (b"\xc1", bytes([0xC0 | field]), b"\x43\x10", b"\x05DIST"):
            yield start + bytes([addressing[0] | field << 3]) + addressing[1:] + tail


@functools.cache
def forms():
    """One for each instruction, width and kind of operand, with and without the new registers."""
    found = {}
    for code in encodings():
        for _, size, name, operands in decode(code, 0, 1, 64):
            last = name.split()[-1]
            is_unfit = (
                LEFT_OUT.fullmatch(last)
                or re.search(r"\b([c-gs]s|[cd]r\d+|st\([4-7]\)|[re]?spl?)\b|\[0x", operands)
                or (last.startswith("bt") and re.search(r"\], [a-z]", operands))
                or (last in ("bswap", "shld", "shrd", "movsxd") and code[0] == 0x66)
            )
            shape = re.sub(r"0x\w+|\b\d+", "n", re.sub(r"(?<=[mr])1\d|[89]", "9", operands))
            shape = re.sub(r"(?<=mm)[0-7]|([a-d]x|[sd]i|bp)\b", "", shape)
            is_same = len(set(operands.split(", ")[:2])) == 1
            if not is_unfit:
                found.setdefault(
                    (name, shape, is_same, rex(code)), Form(name, operands, code[:size])
                )
    return list(found.values())


@functools.cache
def states(count):
    rng, narrow, made = random.Random(64), unflushed(count), np.zeros(count, STATE)
    for name in ("control", "status", "tags", "mxcsr", "st", "flags", "memory"):
        made[name] = narrow[name]
    made["xmm"] = np.concatenate([narrow["xmm"], narrow["xmm"][:, ::-1]], axis=1)
    for state, halves in zip(made, narrow["registers"].tolist(), strict=True):
        highs = (0, 0, 0xFFFF_FFFF, 0x8000_0000, *halves[:3])
        state["registers"] = [rng.choice(highs) << 32 | rng.choice(halves) for _ in range(16)]
    return made


def assembled(at, *steps):
    """A step is hex, or an opcode and the address that it reaches from RIP."""
    code = b""
    for step in steps:
        is_plain = isinstance(step, str)
        opcode = bytes.fromhex(step if is_plain else step[0])
        code += opcode if is_plain else X86_64.on_memory(opcode, at + len(code), step[1])
    return code


def bench(chosen, inputs):
    """A loop loads each state, runs a piece, and stores the outcome in that state's place."""
    copy = f"b9{STATE.itemsize // 8:02x}000000 fc f348a5"
    load = assembled(
        DRIVER, ("488b35", NEXT), ("488d3d", LIVE), copy, ("0fae0d", LIVE), ("488d25", LIVE + 512),
        "58595a5b5d5d5e5f 41584159415a415b415c415d415e415f 9d", ("488d25", STACK), ("ff25", PIECE),
    )  # fmt: skip
    store = assembled(
        STORE, ("488d25", LIVE + 648), "9c 415741564155415441534152415141 50 5756555553525150",
        ("0fae05", LIVE), ("488b3d", NEXT), ("488d35", LIVE), copy, ("48893d", NEXT),
        ("483b3d", END), "7501 cc", ("e9", DRIVER),
    )  # fmt: skip
    pieces = b"".join(
        form.placed(PIECES + 128 * n).ljust(128, b"\xcc") for n, form in enumerate(chosen)
    )
    space = AddressSpace()
    for start, content, rights in (
        (DRIVER, load.ljust(256) + store, CODE),
        (LIVE, bytes(PAGE), DATA),
        (STATES, inputs.tobytes(), DATA),
        (PIECES, pieces, CODE),
    ):
        space.map(Region(start, round_up(len(content)), rights, "bench"))
        space.write(start, content)
    return Snapshot(space.capture(), X86_64)


def outcomes(name, chosen, inputs):
    """For each form the states after it, or what an invalid opcode's stop refused."""
    engine, snapshot, end = ENGINES[name].create(), bench(chosen, inputs), STATES + inputs.nbytes
    engine.restore(snapshot)
    try:
        for number in range(len(chosen)):
            engine.write(STATES, inputs.tobytes())
            at, stop = STATES, None
            while at < end and not (stop and stop.vector == Vector.INVALID_OPCODE):
                engine.write(PIECE, struct.pack("<3Q", PIECES + 128 * number, at, end))
                stop = engine.run(Registers64(rip=DRIVER), math.inf)
                at = engine.read(NEXT, 8).view("<u8").item()
                if stop.vector != Vector.BREAKPOINT:
                    engine.write(at + 648, struct.pack("<Q", 1 + stop.vector))
                    at += STATE.itemsize
            is_invalid = stop.vector == Vector.INVALID_OPCODE
            yield stop.refused if is_invalid else engine.read(STATES, inputs.nbytes).view(STATE)
    finally:
        engine.close()


def level(form, expected, got):
    """Remove what x86 leaves undefined, and what Unicorn is known not to model."""
    name = form.name.split()[-1]
    undefined = sum(flags for names, flags in UNDEFINED.items() if re.fullmatch(names, name))
    is_narrow = not re.match(r"[dq]word|e|r([a-z]|\d+d?,)", form.operands)
    for each in (expected, got):
        each["flags"] &= DF | FLAGS & ~(undefined | CF * (is_narrow and name in ("shl", "shr")))
        each["mxcsr"] &= 0xFFC0
        each["control"] &= 0x0F3F
        each["status"] &= 0x7D00 if re.fullmatch("f[iu]?comp*|ftst|fxam", name) else 0x3800
        physical = (each["status"][:, None] >> 11) + np.arange(8) & 7
        each["st"][each["tags"][:, None] >> physical & 1 == 0] = 0
        each["st"][:, :, 8 if re.search(r"\bmm", form.operands) or "mms" in name else 10 :] = 0
        if name in ("bsf", "bsr") and re.match(r"e|r\d+d", form.operands):  # of 0, CPUs differ
            each["registers"] &= 0xFFFF_FFFF
        if name == "fld":
            each["st"][each["st"][:, 0, 8] == 0xFF, 0, 7] |= 0x40
    if re.fullmatch(r"(h?add|h?sub|addsub|mul|div|dp)[sp][sd]|fstp?", name):
        part = "memory" if name[0] == "f" else "xmm"
        is_double = "qword" in form.operands if name[0] == "f" else name[-1] == "d"
        level_nans(expected[part], got[part], "<f8" if is_double else "<f4")


def compare(chosen, inputs):
    """What is wrong, and the names of what is refused."""
    wrong, refused = [], set()
    real = list(outcomes("native", chosen, inputs))
    # Unicorn ends the process at some byte strings that no CPU runs.
    valid = [pair for pair in zip(chosen, real, strict=True) if not isinstance(pair[1], str)]
    emulated = outcomes("unicorn", [form for form, _ in valid], inputs)
    for got, (form, expected) in zip(emulated, valid, strict=True):
        title = f"{form.name} {form.operands} ({form.code.hex()})"
        if isinstance(got, str):
            refused.add(got or f"unnamed: {title}")
            continue
        level(form, expected, got)
        for name in FIELDS:
            if len(where := np.argwhere(expected[name] != got[name])):
                at = tuple(where[0].tolist())
                wrong.append(
                    f"{title}: {name}{at} is {got[name][at]:#x}, not {expected[name][at]:#x}"
                )
                break
    return wrong, refused


def form_of(text):
    """From hex, in which R is a distance from RIP."""
    code = bytes.fromhex(text.replace("R", b"DIST".hex()))
    ((_, _, name, operands),) = decode(code, 0, bits=64)
    return Form(name, operands, code)


def test_each_kind_of_fixup(native):
    codes = """
        d9fd d9f4 d9eb dbf1 dd0dR 41df4b10 43db4cd300 df35R 66450f3a40ca71 66440f3a4105R33
        66450f3a63ca0c 664c0f3a6105R18 66450f3a62ca40 f2450f7cc9 66470f3801d2 410f3802c9
        0f380035R 440f2a0dR 440fc235Rf9 f0f71dR f049f75b10 c442a8f7cb c46228f70dR c442a8f5cb
        c4e2c8f31dR 486601c8 6666480fafc1 6666488d3dR 49d1f1 48d135R 480fa43dR27 c4e3fbf03dR0d
        c4421bf5f9 0fb1f9 450fb1ff 0fb1c8 f00fb13dR 450f38007b10 45c6431027 489f
    """
    assert compare([form_of(code) for code in codes.split()], states(64)) == ([], set())


def test_where_cpus_differ_it_gives_what_a_32_bit_guest_gets():
    codes = "d9fe d9ff d9fb d9f2 d9f0 d9f1 d9f9 d9f3 d9f8 d9f5".split()  # noqa: SIM905
    pieces = [Piece(code, bytes.fromhex(code)) for code in codes]
    wide = outcomes("unicorn", [form_of(code) for code in codes], states(256))
    with Bench("wasm", pieces, unflushed(256)) as narrow:
        for got, piece in zip(wide, pieces, strict=True):
            expected = narrow.run(piece)
            assert np.array_equal(got["st"][:, :3, :10], expected["st"][:, :3, :10]), piece.name


def test_what_it_would_get_wrong_is_refused_by_name(native):
    codes = (
        "c5f858c1 c5f877 c5fd6fc1 c4e2f1a9c2 c5f890ca 62e27d487ac6 0fae23 0fc723 0f01d0 0f38c9c1"
    )
    chosen = [form_of(code) for code in codes.split()]
    assert list(outcomes("unicorn", chosen, states(1))) == [form.name for form in chosen]


@pytest.mark.thorough
def test_every_form(native):
    wrong, refused = compare(forms(), states(32))
    assert len(forms()) > 3000
    assert not wrong, "\n".join(wrong)
    later = r"v.*|k.*|x[sr]\w+|xgetbv|sha.*|gf2.*|ad[co]x|extrq|insertq|movdir.*|cl\w+|wr.*"
    assert {name for name in refused if not re.fullmatch(later, name)} == set()
