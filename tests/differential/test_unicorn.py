"""Unicorn gives the real CPU's result, or refuses the instruction by name.

The one exception is which NaN it gives, in instructions too common to check as they run.
"""

import re

import numpy as np
import pytest

from tests.differential.bench import C1, C2, Bench, Piece, difference
from tests.differential.comparing import compare, level_nans, unflushed
from tests.differential.forms import FAMILIES, family, forms, mnemonic
from tests.differential.programs import program

ANY_NAN = r"(h?add|h?sub|addsub|mul|div|dp)[sp][sd]|fld|fstp?"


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


@pytest.mark.thorough
@pytest.mark.parametrize("name", FAMILIES)
def test_every_form_gives_the_cpus_result(native, name):
    pieces = [piece for piece in forms() if family(piece) == name and "[eax]" not in piece.name]
    pieces = [piece for piece in pieces if mnemonic(piece) != "ldmxcsr"]  # which turns flushing on
    assert len(pieces) > 100
    wrong, refused = compare(
        "unicorn", pieces, unflushed(64 if name == "integer" else 192), level_forms
    )
    assert not wrong, wrong
    assert refused == []


def test_it_agrees_with_wasm_where_cpus_differ():
    codes = "d9fe d9ff d9fb d9f2 d9f0 d9f1 d9f9 d9f3 d9f8 d9f5 0f52c1 0f53c1 f30f52c1 f30f53c1"
    codes += " 0f31 0f01f9 0fc7f1 660fc7f1 0fa2 660f3a40c1ff 660f3a41c133"
    pieces = [Piece(code, bytes.fromhex(code), conditions=C2) for code in codes.split()]
    inputs = unflushed(512)
    with Bench("wasm", pieces, inputs) as wasm, Bench("unicorn", pieces, inputs) as unicorn:
        for piece in pieces:
            assert difference(piece, inputs, wasm.run(piece), unicorn.run(piece)) is None


@pytest.mark.parametrize(
    "seeds", [range(12), pytest.param(range(12, 200), marks=pytest.mark.thorough)], ids=str
)
def test_random_programs(native, seeds):
    left_out = f"{ANY_NAN}|ldmxcsr|stmxcsr|fnstsw"  # Unicorn keeps no exception flags
    pieces = [program(seed, left_out=left_out) for seed in seeds]
    assert compare("unicorn", pieces, unflushed(64)) == ("", [])
