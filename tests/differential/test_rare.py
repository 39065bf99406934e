"""What the tests of each form miss: special inputs, later instructions and transcendentals."""

import random
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

from tests.differential.bench import C0, C1, C2, C3, CF, OF, SF, ZF, Piece
from tests.differential.comparing import compare, unflushed

pytestmark = pytest.mark.parametrize("emulator", ["wasm", "unicorn"])

GOOD_BITS = 63


def test_one_step_of_a_remainder_gives_the_quotients_last_bits(native, emulator):
    inputs = unflushed(2048)
    exponents = inputs["st"][:, :2, 8:10].view("<u2")[..., 0].astype(int) & 0x7FFF
    # How far one step gets across a gap of 64 or more differs between CPUs.
    finite = (exponents > 0).all(1) & (exponents < 0x7FFF).all(1)
    inputs = inputs[finite & (exponents[:, 0] - exponents[:, 1] < 64)]
    codes = {"fprem": "d9f8", "fprem1": "d9f5"}
    pieces = [Piece(n, bytes.fromhex(c), conditions=C0 | C1 | C2 | C3) for n, c in codes.items()]
    assert compare(emulator, pieces, inputs) == ("", [])


@pytest.mark.thorough
@pytest.mark.parametrize("opcode", ["60", "61", "62", "63"])
def test_string_comparisons_in_every_mode(native, emulator, opcode):
    rng, inputs = random.Random(15), unflushed(48)
    for state in inputs:
        letters = rng.choice((b"ab", b"aab\0", b"abc\x80\xff" * 3 + b"\0"))
        state["xmm"][1:3] = [rng.choices(letters, k=16) for _ in range(2)]
        state["xmm"][1, rng.choice((2, 4, 6, 16)) :] = 0
        lengths = [rng.choice((rng.randint(-18, 18), rng.randint(0, 4), 1 << 31)) for _ in "ad"]
        state["registers"][[7, 5]] = np.array(lengths) & 0xFFFF_FFFF
    codes = [f"660f3a{opcode}ca{mode:02x}" for mode in range(128)]
    assert compare(emulator, [Piece(code, bytes.fromhex(code)) for code in codes], inputs) == (
        "",
        [],
    )


LATER = {  # than SSE4.2, and offered by the emulated cpuid
    "andn": "c4e270f2c2", "bextr": "c4e270f7c2", "blsi": "c4e278f3da", "blsmsk": "c4e278f3d2",
    "blsr": "c4e278f3ca", "bzhi": "c4e270f5c2", "bzhi [esp]": "c4e270f50424", "mulx": "c4e273f6c2",
    "pdep": "c4e273f5c2", "pext": "c4e272f5c2", "rorx": "c4e37bf0c205", "sarx": "c4e272f7c2",
    "shlx": "c4e271f7c2", "shrx": "c4e273f7c2", "aesenc": "660f38dcc1", "aesenclast": "660f38ddc0",
    "aesdec": "660f38dec0", "aesdeclast": "660f38dfc1", "aesimc": "660f38dbc0",
    "aeskeygenassist": "660f3adfc005", "pclmulqdq": "660f3a44c111",
}  # fmt: skip


def test_what_else_cpuid_offers(native, emulator):
    pieces = [
        Piece(name, bytes.fromhex(code), CF | ZF | OF | SF * (name != "bextr"))
        for name, code in LATER.items()
    ]
    wrong, refused = compare(emulator, pieces, unflushed(512))
    assert not wrong, wrong
    assert not refused


def exact(register):
    """A finite x87 register's value, or None."""
    mantissa, high = int(register[:8].view("<u8")[0]), int(register[8:10].view("<u2")[0])
    if high & 0x7FFF == 0x7FFF:
        return None
    return (-1) ** (high >> 15) * mantissa * Fraction(2) ** (max(high & 0x7FFF, 1) - 16446)


def level_last_bits(bits, piece, expected, got):
    for one, other in zip(
        expected["st"][:, :2].reshape(-1, 16), np.ndindex(len(got), 2), strict=True
    ):
        right, given = exact(one), exact(got["st"][other])
        if right and given and abs(given - right) <= abs(right) / 2**bits + Fraction(4, 2**16445):
            got["st"][other] = one


@pytest.mark.parametrize(
    ("name", "code", "largest"),
    [
        *[("fsin", "d9fe", 3), ("fcos", "d9ff", 3), ("fsincos", "d9fb", 3), ("fptan", "d9f2", 3)],
        *[("f2xm1", "d9f0", 1), ("fyl2xp1", "d9f9", 0.29)],
        *[("fyl2x", "d9f1", None), ("fpatan", "d9f3", None)],
    ],
)
def test_transcendentals_are_close_and_right_at_special_values(
    native, emulator, name, code, largest
):
    def is_defined(value):
        if value is None:
            return largest == 3  # only an angle may be infinite
        return abs(value) <= largest or (largest == 3 and abs(value) >= 2**63)

    inputs = unflushed(768)
    inputs["control"] &= 0xF3FF  # near the ends of the range, rounding turns a last bit into more
    if largest:
        inputs = inputs[[is_defined(exact(state["st"][0])) for state in inputs]]
    piece = Piece(name, bytes.fromhex(code), conditions=C2 * (largest == 3))
    wrong, refused = compare(emulator, [piece], inputs, partial(level_last_bits, GOOD_BITS))
    assert not wrong, wrong
    assert not refused
