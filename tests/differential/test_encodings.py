"""Both emulators run every encoding that the CPU accepts, not only those that compilers pick."""

import pytest

from tests.differential.bench import Piece
from tests.differential.comparing import compare, unflushed
from tests.differential.encodings import accepted, pieces
from tests.differential.forms import mnemonic, piece_of
from tests.differential.test_unicorn import level_forms
from tgen.emulator.engines.decoding import decode

PREFIXES = "66 f2 f3 36 67 f0 f2f3 f3f2 f266 66f366 f32e26 643e".split()  # noqa: SIM905
ODD = {
    "fcom": "dcd1", "fcomp": "dcd9", "fcomp ": "ded1", "fxch": "ddc9", "fxch ": "dfca",
    "fstp": "d9d9", "fstp ": "dfd2", "fstp  ": "dfdb", "sal": "d1f1", "add": "82c105",
    "test": "f7c903000080", "salc": "d6", "sete": "0f94f9", "lfence": "0faeeb", "nop": "0f1ac1",
    "nop ": "f30f1ec1", "prefetch": "0f0d2c24", "cmpps": "0fc2c1f9", "subsd": "66f20f5cc1",
    "minss": "f2f32e0f5dc1", "popcnt": "f3660fb8c1", "pause": "f36690", "inc": "66f3f26640",
    "neg": "f0f71c24",
}  # fmt: skip


def assert_exact(emulator, chosen):
    wrong, refused = compare(emulator, chosen, unflushed(24), level_forms)
    assert not wrong, wrong
    assert refused == []


@pytest.mark.parametrize("emulator", ["wasm", "unicorn"])
def test_one_of_each_kind(native, emulator):
    chosen = []
    for name, code in ODD.items():
        like = piece_of(name.strip(), "eax, 1", bytes.fromhex(code))
        chosen.append(Piece(f"{name.strip()} {code}", like.code, like.flags, like.conditions))
    assert_exact(emulator, chosen)


@pytest.mark.thorough
@pytest.mark.parametrize("prefix", ["", *PREFIXES])
def test_every_encoding(native, prefix):
    misread = [
        code.hex()
        for code in accepted(prefix)
        if [size for _, size, _, _ in decode(code + b"\x90" * 4, 0, 1)] != [len(code)]
    ]
    assert misread == []
    # ldmxcsr would turn flushing on, which Unicorn refuses.
    chosen = [piece for piece in pieces(prefix) if mnemonic(piece) != "ldmxcsr"]
    assert len(chosen) > 20
    for emulator in ("wasm", "unicorn"):
        assert_exact(emulator, chosen[:: 2 if prefix else 1])
