"""The wasm engine gives the real CPU's result for 64-bit code, AVX, FMA, F16C, BMI and AVX-512."""

import re
import struct
from functools import partial

import numpy as np
import pytest

from tests.differential.bench import AF, FLAGS, Piece, word
from tests.differential.comparing import compare, level_nans
from tests.differential.forms import family, mnemonic
from tests.differential.programs import program
from tests.differential.wide_bench import Kind, WideBench, cpu_has, wide_states
from tests.differential.wide_forms import evex_forms, long_forms, vex_forms
from tgen.emulator.engines.wasm import engine as wasm
from tgen.emulator.engines.wasm.state import Dialect

SEVERAL_NANS = r"v?dpp[sd]"
LONG, SHORT, VAST = Kind(64), Kind(32), Kind(64, is_vast=True)
WITH_AVX512 = Kind(64, has_avx512=True)


@pytest.fixture(autouse=True)
def _has_avx2(native):
    if not cpu_has("avx2", "fma", "f16c", "bmi2", "xsavec"):
        pytest.skip("needs a CPU with AVX2")


def level_dot_products(piece, expected, got):
    if re.match(SEVERAL_NANS, piece.name):
        level_nans(expected["xmm"], got["xmm"], "<f8" if "dppd" in piece.name else "<f4")


def assert_exact(kind, pieces, inputs=None):
    if kind.has_avx512 and not cpu_has("avx512bw", "avx512vl", "avx512dq"):
        pytest.skip("needs a CPU with AVX-512")
    inputs = wide_states(64) if inputs is None else inputs
    wrong, refused = compare(
        "wasm", pieces, inputs, level_dot_products, partial(WideBench, kind=kind)
    )
    assert not wrong, wrong
    assert refused == []


def pieces_of(codes):
    return [Piece(name, bytes.fromhex(code), FLAGS & ~AF) for name, code in codes.items()]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("make", "kind", "step"),
    [
        (long_forms, LONG, 1),
        (vex_forms, LONG, 1),
        (vex_forms, SHORT, 5),
        (evex_forms, WITH_AVX512, 2),
    ],
    ids=["x86-64", "avx", "avx32", "avx512"],
)
def test_every_form(make, kind, step):
    assert len(make(kind)) > 1000
    assert_exact(kind, make(kind)[::step])


@pytest.mark.thorough
def test_every_form_of_the_masks():
    assert_exact(WITH_AVX512, [each for each in vex_forms(WITH_AVX512) if each.name[0] == "k"])


def addressing(kind):
    """RCX takes every size and sign, and RBX whatever makes up for it."""
    at, move = kind.operand, kind.move
    balanced = f"{move(3, at)} 488d148d00000000 4829d3"
    return {
        "an index": f"{balanced} 48 8b 44 8b 08 48 01 44 8b f8",
        "a small index": f"{move(3, at)} 83e13f 8b048b 01448b04",
        "the pointer as the index": f"{move(1, at)} 83e33f 8a040b 88440b01",
        "a far displacement": f"{move(3, at + 0x7000_0000)} 488b83{word(-0x7000_0000)}",
        "a whole address": f"48a1{struct.pack('<Q', at).hex()} a3{struct.pack('<Q', at + 9).hex()}",
        "rip": "488b05f9ffffff 488d1d00000000",
        "fs": "64488b042528000000 83e13f 64488901",
        "a wild base": "488b03",
        "a frame": "55 4889e5 4883e4e0 4883ec28 48894df0 488d442408 488908 c9",
        "another stack": f"4889e0 {move(4, at + 512)} 51 e800000000 5a 4894 488b10",
        "rsp as a number": "4887e1 4883c408 488d142c 4887e1",
        "bits far away": f"{move(3, at + 64)} 48c1f937 480fbb0b 0fb30b 0f92c0 39c0",
        "a jump table": "83e001 488d1509000000 48630482 4801d0ffe0 08000000 0a000000 ffc1ffc2",
        "flags cross a call and a return": "4839c8 e805000000 4811da eb04 4801c8 c3",
        "loop, jrcxz": "0fb6c9 ffc1 4801c8 e2fb e302 ffc0",
        "popfq": f"25{word(0xCD5)} 50 9d 9c 5a 81e2{word(0xCD5)} 52 9d",
        "long copies": f"fc {move(6, at)} {move(7, at + 40)} 81e1ff010000 f3a4 b121 f348ab",
        "long quotients": "48c1ea20 48f7f1 4899 48f7fb 39c0",
        "cmpxchg16b": f"{move(6, at)} 480fc70e 0f94c1 480fc70e",
    }


@pytest.mark.parametrize("kind", [LONG, VAST], ids=["near", "vast"])
def test_addresses_and_control(kind):
    pieces = pieces_of(addressing(kind))
    inputs = wide_states(64).copy()
    inputs["registers"][:, 3] &= np.uint64((1 << 46) - 1)  # where a wild one is a page fault
    assert_exact(kind, pieces, inputs)


def saved_states(kind):
    """Each image is cleared afterwards, since the CPU may leave out what is not in use."""
    image = kind.move(3, kind.operand)
    clear = f"fc {kind.move(7, kind.operand)} 31c0 b900040000 f3aa"
    change = "c5fc77 d9e8"
    return {
        f"{name} {parts}": f"{image}{clear} b8{word(parts)} 31d2 {save} {change} 0fae2b {clear}"
        for name, save in (("xsave", "0fae23"), ("xsavec", "0fc723"))
        for parts in (7, 6, 3)
    } | {"the first state": f"{image} {clear} b807000000 31d2 66c74318801f 0fae2b"}


SAMPLES = {
    "vaddps": "c5f458c2", "vaddsd": "c5f358c2", "SSE keeps the upper half": "0f58c1",
    "vzeroupper": "c5f877 c5f456c2", "vpshufb": "c4e27500c2", "vpermd": "c4e27536c2",
    "vperm2f128": "c4e37506c221", "vfmadd231pd": "c4e2f5b8c2", "vfnmsub213ss": "c4e271afc2",
    "vfmaddsub132ps": "c4e27596c2", "vcvtps2ph": "c4e37d1dc804", "vcvtph2ps": "c4e27d13c1",
    "vpsravd": "c4e27546c2", "vcmpngeps": "c5f4c2c209", "vpmovmskb": "c5fdd7c1",
    "vcvtpd2ps": "c5fd5ac1", "vpmovsxbd": "c4e27d21c1", "shlx": "c4e2f1f7c2", "mulx": "c4e2f3f6c2",
    "across a call": "c5f458c2 e806000000 c5fc59d8 eb09 c5fc5cc9 c5f057d2 c3",
}  # fmt: skip


@pytest.mark.parametrize("kind", [LONG, SHORT], ids=["64", "32"])
def test_some_avx_and_its_saved_states(kind):
    assert_exact(kind, pieces_of(SAMPLES | saved_states(kind)))


def test_fused_sums_that_nearly_cancel():
    inputs, rng = wide_states(256).copy(), np.random.default_rng(15)
    for half, kind in ((inputs["xmm"][:128], "<f8"), (inputs["xmm"][128:], "<f4")):
        values = half.view(kind)
        values[:, 1:3] = rng.normal(size=values[:, 1:3].shape)
        values[:, 0] = -values[:, 1] * values[:, 2] * 2.0 ** rng.integers(-1, 2, values[:, 0].shape)
    assert_exact(
        LONG, pieces_of({"vfmadd231pd": "c4e2f5b8c2", "vfmadd231ps": "c4e275b8c2"}), inputs
    )


def test_avx512_under_a_mask_touches_nothing_else():
    end = WITH_AVX512.move(3, WITH_AVX512.work + 0x3000 - 5) + "83e01f c4e1fb92c8"  # into k1
    codes = {
        "load": "62e17fc96f03",
        "store": "62e17f497f03 62e17fc96f0b",
        "compare": "62f37d413f0b00",
    }
    assert_exact(WITH_AVX512, pieces_of({name: end + code for name, code in codes.items()}))


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("kind", "dialect"),
    [(LONG, Dialect()), (VAST, Dialect()), (WITH_AVX512, Dialect()), (LONG, Dialect(True, True))],
    ids=["near", "vast", "avx512", "arm"],
)
def test_random_programs(monkeypatch, kind, dialect):
    monkeypatch.setattr(wasm, "DIALECT", dialect)
    plain = [each for each in long_forms(LONG) if family(each) in ("integer", "sse", "packed")]
    groups = [plain, plain, vex_forms(LONG), *[evex_forms(kind)] * kind.has_avx512]
    left_out = rf"{SEVERAL_NANS}|.*(div|push|pop|leave|gather|maskmov|xlat|mxcsr).*"
    left_out += "|(movs|cmps|stos|lods|scas)."
    groups = [
        [
            each
            for each in group
            if not re.fullmatch(left_out, mnemonic(each)) and "sp" not in each.name
        ]
        for group in groups
    ]
    assert_exact(kind, [program(seed, groups=groups) for seed in range(30)])
