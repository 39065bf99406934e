"""The bench that compares engines can tell instructions apart."""

import pytest

from tests.differential.bench import Bench, Piece, difference
from tests.differential.states import states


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
