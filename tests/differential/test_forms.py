"""Each form of each instruction gives what the real CPU gives, or is refused."""

import re

import pytest

from tests.differential.bench import Bench, Piece, difference, disagreements
from tests.differential.forms import FAMILIES, family, forms, mnemonic
from tests.differential.states import states

WRONG_ON_UNICORN = {
    "x87": r"fi?(add|mul|div|sub)r?p?|fbstp|fu?comp?i|fisttp|fld(l..|pi)?|fnstsw|fprem1?|fscale"
    r"|fstp?|fxtract",
    "sse": r"(h?add|h?sub|addsub|mul|div|min|max|cmp.*|dp)[sp][sd]|cvt.*",
    "packed": r"ph(add|sub).*|pcmpistr.|pcmpestr.",  # the last can crash the process
    "mmx": r"(?!pmovmskb).*",
}
MAY_BE_REFUSED = {"test"}  # under its second, undocumented opcode


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("emulator", ["unicorn"])
def test_every_form_gives_the_cpus_result(native, emulator, name):
    skipped = WRONG_ON_UNICORN.get(name, "") if emulator == "unicorn" else ""
    pieces = [piece for piece in forms() if family(piece) == name]
    assert len(pieces) > 100
    pieces = [piece for piece in pieces if not re.fullmatch(skipped, mnemonic(piece))]
    wrong, refused = disagreements(emulator, pieces, states(128 if emulator == "unicorn" else 512))
    assert not wrong, "\n".join(list(wrong.values())[:5])
    assert set(map(mnemonic, refused)) <= MAY_BE_REFUSED


@pytest.mark.parametrize(
    ("one", "other", "part"),
    [
        ("01c8", "11c8", "flags"),  # add and adc
        ("f20f5dc1", "f20f5fc1", "xmm"),  # minsd and maxsd
        ("d8c1", "d8e1", "st"),  # fadd and fsub
        ("50", "51", "memory"),
        ("90", "f7f1", "stop"),  # nop and div
    ],
)
def test_the_bench_tells_two_instructions_apart(native, one, other, part):
    pieces = [Piece(code, bytes.fromhex(code)) for code in (one, other)]
    with Bench(native, pieces, states(128)) as bench:
        results = map(bench.run, pieces)
        assert f"): {part}[" in difference(pieces[0], states(128), *results)
