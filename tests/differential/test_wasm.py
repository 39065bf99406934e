"""The wasm engine gives the real CPU's result, for each instruction form and for programs."""

import random
import re

import pytest

from tests.differential.bench import C0, C2, C3, MEMORY, OPERAND, Piece, word
from tests.differential.comparing import compare, level_nans
from tests.differential.forms import FAMILIES, family, forms
from tests.differential.programs import program
from tests.differential.states import states
from tgen.emulator.engines.wasm import engine as wasm
from tgen.emulator.engines.wasm.state import Dialect

SEVERAL_NANS = r"dpp[sd]"  # Intel's and AMD's CPUs pass on different ones


def level_dot_products(piece, expected, got):
    if re.match(SEVERAL_NANS, piece.name):
        level_nans(expected["xmm"], got["xmm"], "<f8" if piece.name.startswith("dppd") else "<f4")


def assert_exact(pieces, inputs):
    wrong, refused = compare("wasm", pieces, inputs, level_dot_products)
    assert not wrong, wrong
    assert refused == []


def of_family(name):
    return [piece for piece in forms() if family(piece) == name and "[eax]" not in piece.name]


@pytest.fixture
def arm_like(monkeypatch):
    """The translation for a host with other NaNs and 16 KiB pages, as a recent Mac is."""
    monkeypatch.setattr(wasm, "DIALECT", Dialect(check_nans=True, check_protection=True))


@pytest.mark.thorough
@pytest.mark.parametrize("name", FAMILIES)
def test_every_form(native, name):
    assert len(of_family(name)) > 100
    assert_exact(of_family(name), states())


@pytest.mark.parametrize("name", FAMILIES)
def test_some_forms(native, name):
    assert_exact(random.Random(15).sample(of_family(name), 20), states(128))


@pytest.mark.thorough
def test_every_sse_form_as_translated_for_arm(native, arm_like):
    assert_exact(of_family("sse"), states())


# Each area is cleared afterwards where it has the last instruction's address and exception flags.
AREA = MEMORY + 4
TIDY = f"c605{word(AREA + 4)}00 0f57c0 0f1105{word(AREA + 12)}"
HERE = "e800000000 5e"  # esi becomes the address of the `pop`
ADD_AFTER_MODE = f"e806000000 f20f58c1 eb12 c705{word(AREA)}{{}} 0fae15{word(AREA)} c3".format
WRITTEN_OUT = {
    "loop": "0fb6c9 41 31c0 01c8 e2fc",
    "loope, loopne": "83e10f 41 40 a803 e0fb 41 40 a808 e1fb 39c8",
    "jecxz, jcxz": "e301 40 67e301 42",
    "every branch": " ".join(f"{0x70 + n:02x}03 8d40{1 << n % 7:02x}" for n in range(16)),
    "ret n": "50 51 e802000000 eb07 03442404 c20800",
    "push, ret": f"{HERE} 8d7607 56 c3 cc 40",
    "a return that skips": "e803000000 40 eb04 ff0424 c3",
    "flags cross a call and a return": "39c8 e804000000 11da eb03 19c8 c3",
    "popfd": f"25{word(0x20_0CD5)} 50 9d 9c 5a 81e2{word(0x20_0CD5)} 52 9d c74424fc00000000",
    "enter, leave": "c8100000 8945fc 89e1 c9",
    "rep movsw": f"be{word(OPERAND)} bf{word(OPERAND + 40)} 6a03 59 66f3a5 b102 f366a5",
    "an overlapping rep movsb": f"fc be{word(MEMORY)} 83e21f 8d3c16 6a3b 59 f3a4",
    "a long rep stosd": f"fc bf{word(MEMORY + 1)} 83e11f f3ab",
    "fs": "64a310000000 648b1d10000000 648d4804",
    "prefixed returns and jumps": "e802000000 eb02 f3c3 f2eb00 3e7400",
    "fnstenv": f"d9e4 d935{word(AREA)} {TIDY}",
    "fnsave": f"d9e4 dd35{word(AREA)} {TIDY}",
    "fnsave, frstor": f"d9e4 dd35{word(AREA)} d9e8 dd25{word(AREA)} {TIDY}",
    "fnstenv, fldenv": f"d9e4 d935{word(AREA)} ddd8 d925{word(AREA)} {TIDY}",
    "a mode set in a callee": ADD_AFTER_MODE(word(0xFFC0)),
    "a mode undone in a callee": ADD_AFTER_MODE(word(0x1F80)),
    "x87 depths that differ at a join": "7402 d9e8 d9e0 dcc0",
    "64 bits copied through the x87": f"df2d{word(OPERAND)} df3d{word(OPERAND + 8)}",
    "two NaNs, one just loaded": " ".join(
        f"{kind}0f1005{word(OPERAND)} {kind}0f{op}c1 {kind}0f1105{word(OPERAND + 16 * at)}"
        for at, (kind, op) in enumerate((("f2", "58"), ("f3", "59"), ("66", "59"), ("", "58")), 1)
    ),
}


def test_control_and_saved_states(native):
    pieces = [
        Piece(name, bytes.fromhex(code), conditions=(C0 | C2 | C3) * name.startswith("fn"))
        for name, code in WRITTEN_OUT.items()
    ]
    assert_exact(pieces, states(128))


@pytest.mark.parametrize(
    "seeds", [range(12), pytest.param(range(12, 200), marks=pytest.mark.thorough)], ids=str
)
def test_random_programs(native, seeds):
    assert_exact([program(seed, left_out=SEVERAL_NANS) for seed in seeds], states(256))


@pytest.mark.thorough
def test_random_programs_as_translated_for_arm(native, arm_like):
    assert_exact([program(seed, left_out=SEVERAL_NANS) for seed in range(400, 450)], states(256))
