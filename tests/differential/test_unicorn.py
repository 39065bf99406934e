"""Unicorn gives the real CPU's result, or refuses the instruction by name.

The one exception is which NaN it gives, in instructions too common to check as they run.
"""

import random
import re
from fractions import Fraction

import numpy as np
import pytest

from tests.differential.bench import C0, C1, C2, C3, CF, OF, SF, ZF, Bench, Piece, difference
from tests.differential.forms import FAMILIES, family, forms, mnemonic
from tests.differential.states import states

ANY_NAN = r"(h?add|h?sub|addsub|mul|div|dp)[sp][sd]|fld|fstp?"
UNDOCUMENTED = r"test .*|cmp[sp][sd] .*, (0x\w+|[89])"  # a second opcode; AVX's predicates


def unflushed(count=192):
    made = states(count).copy()
    made["mxcsr"] &= 0x7FBF
    return made


def compare(pieces, inputs, level=lambda piece, expected, got: None):
    """What is wrong and what is refused, once `level` has removed the allowed differences."""
    wrong, refused = [], []
    with Bench("native", pieces, inputs) as cpu, Bench("unicorn", pieces, inputs) as unicorn:
        for piece in pieces:
            if (got := unicorn.run(piece)) is None:
                refused.append(piece.name)
                continue
            expected = cpu.run(piece)
            level(piece, expected, got)
            wrong += filter(None, [difference(piece, inputs, expected, got)])
    return "\n".join(wrong[:5]), refused


def level_nans(expected, got, kind):
    one, other = expected.view(kind), got.view(kind)
    both = np.isnan(one) & np.isnan(other)
    one[both] = other[both] = 0


def level_forms(piece, expected, got):
    name = mnemonic(piece)
    if family(piece) == "mmx":  # the exponent that a write leaves beside an MMX register
        expected["st"][:, :, 8:] = got["st"][:, :, 8:] = 0
    elif name == "fnstsw":  # C1, which a comparison clears
        for results in (expected, got):
            results["registers"][:, 7] &= ~np.uint32(C1)
            results["memory"][:, 33] &= ~np.uint8(C1 >> 8)
    elif not re.fullmatch(ANY_NAN, name):
        return
    elif name == "fld":  # a signalling NaN stays one
        for results in (expected, got):
            is_special = results["st"][:, 0, 8:10].view("<u2")[:, 0] & 0x7FFF == 0x7FFF
            results["st"][
                is_special & (results["st"][:, 0, :8].view("<u8")[:, 0] << 1 > 0), 0, 7
            ] |= 0x40
    else:
        part = "memory" if name[0] == "f" else "xmm"
        is_double = "qword" in piece.name if name[0] == "f" else name[-1] == "d"
        level_nans(expected[part], got[part], "<f8" if is_double else "<f4")


@pytest.mark.parametrize("name", FAMILIES)
def test_every_form_gives_the_cpus_result(native, name):
    pieces = [piece for piece in forms() if family(piece) == name and "[eax]" not in piece.name]
    pieces = [piece for piece in pieces if mnemonic(piece) != "ldmxcsr"]  # which turns flushing on
    assert len(pieces) > 100
    wrong, refused = compare(pieces, unflushed(64 if name == "integer" else 192), level_forms)
    assert not wrong, wrong
    assert all(re.fullmatch(UNDOCUMENTED, each) for each in refused), refused


def test_one_step_of_a_remainder_gives_the_quotients_last_bits(native):
    inputs = unflushed(2048)
    exponents = inputs["st"][:, :2, 8:10].view("<u2")[..., 0].astype(int) & 0x7FFF
    # How far one step gets across a gap of 64 or more differs between CPUs.
    finite = (exponents > 0).all(1) & (exponents < 0x7FFF).all(1)
    inputs = inputs[finite & (exponents[:, 0] - exponents[:, 1] < 64)]
    codes = {"fprem": "d9f8", "fprem1": "d9f5"}
    pieces = [Piece(n, bytes.fromhex(c), conditions=C0 | C1 | C2 | C3) for n, c in codes.items()]
    assert compare(pieces, inputs) == ("", [])


@pytest.mark.parametrize("opcode", ["60", "61", "62", "63"])
def test_string_comparisons_in_every_mode(native, opcode):
    rng, inputs = random.Random(15), unflushed(48)
    for state in inputs:
        letters = rng.choice((b"ab", b"aab\0", b"abc\x80\xff" * 3 + b"\0"))
        state["xmm"][1:3] = [rng.choices(letters, k=16) for _ in range(2)]
        state["xmm"][1, rng.choice((2, 4, 6, 16)) :] = 0
        lengths = [rng.choice((rng.randint(-18, 18), rng.randint(0, 4), 1 << 31)) for _ in "ad"]
        state["registers"][[7, 5]] = np.array(lengths) & 0xFFFF_FFFF
    codes = [f"660f3a{opcode}ca{mode:02x}" for mode in range(128)]
    assert compare([Piece(code, bytes.fromhex(code)) for code in codes], inputs) == ("", [])


LATER = {  # than SSE4.2, and offered by the emulated cpuid
    "andn": "c4e270f2c2", "bextr": "c4e270f7c2", "blsi": "c4e278f3da", "blsmsk": "c4e278f3d2",
    "blsr": "c4e278f3ca", "bzhi": "c4e270f5c2", "bzhi [esp]": "c4e270f50424", "mulx": "c4e273f6c2",
    "pdep": "c4e273f5c2", "pext": "c4e272f5c2", "rorx": "c4e37bf0c205", "sarx": "c4e272f7c2",
    "shlx": "c4e271f7c2", "shrx": "c4e273f7c2", "aesenc": "660f38dcc1", "aesenclast": "660f38ddc0",
    "aesdec": "660f38dec0", "aesdeclast": "660f38dfc1", "aesimc": "660f38dbc0",
    "aeskeygenassist": "660f3adfc005", "pclmulqdq": "660f3a44c111",
}  # fmt: skip


def test_what_else_cpuid_offers(native):
    pieces = [
        Piece(name, bytes.fromhex(code), CF | ZF | OF | SF * (name != "bextr"))
        for name, code in LATER.items()
    ]
    assert compare(pieces, unflushed(512)) == ("", [])


def exact(register):
    """A finite x87 register's value, or None."""
    mantissa, high = int(register[:8].view("<u8")[0]), int(register[8:10].view("<u2")[0])
    if high & 0x7FFF == 0x7FFF:
        return None
    return (-1) ** (high >> 15) * mantissa * Fraction(2) ** (max(high & 0x7FFF, 1) - 16446)


def level_last_bits(piece, expected, got):
    for one, other in zip(
        expected["st"][:, :2].reshape(-1, 16), np.ndindex(len(got), 2), strict=True
    ):
        right, given = exact(one), exact(got["st"][other])
        if right and given and abs(given - right) <= abs(right) / 2**40 + Fraction(4, 2**16445):
            got["st"][other] = one


@pytest.mark.parametrize(
    ("name", "code", "largest"),
    [
        *[("fsin", "d9fe", 3), ("fcos", "d9ff", 3), ("fsincos", "d9fb", 3), ("fptan", "d9f2", 3)],
        *[("f2xm1", "d9f0", 1), ("fyl2xp1", "d9f9", 0.29)],
        *[("fyl2x", "d9f1", None), ("fpatan", "d9f3", None)],
    ],
)
def test_transcendentals_are_close_and_right_at_special_values(native, name, code, largest):
    def is_defined(value):
        if value is None:
            return largest == 3  # only an angle may be infinite
        return abs(value) <= largest or (largest == 3 and abs(value) >= 2**63)

    inputs = unflushed(768)
    inputs["control"] &= 0xF3FF  # near the ends of the range, rounding turns a last bit into more
    if largest:
        inputs = inputs[[is_defined(exact(state["st"][0])) for state in inputs]]
    piece = Piece(name, bytes.fromhex(code), conditions=C2 * (largest == 3))
    wrong, refused = compare([piece], inputs, level_last_bits)
    assert not wrong, wrong
    assert not refused
