"""Comparing an emulator with the CPU where some differences are allowed."""

import numpy as np

from tests.differential.bench import Bench, difference
from tests.differential.states import states


def unflushed(count):
    """Without flush-to-zero and denormals-are-zero, which Unicorn refuses."""
    made = states(count).copy()
    made["mxcsr"] &= 0x7FBF
    return made


def level_nans(expected, got, kind):
    one, other = expected.view(kind), got.view(kind)
    both = np.isnan(one) & np.isnan(other)
    one[both] = other[both] = 0


def disagreements(emulator, pieces, inputs, level=None):
    """Each piece that it gets wrong, with how, and those that it refuses.

    `level` removes the allowed differences.
    """
    wrong, refused = {}, []
    with Bench("native", pieces, inputs) as cpu, Bench(emulator, pieces, inputs) as bench:
        for piece in pieces:
            if (got := bench.run(piece)) is None:
                refused.append(piece)
                continue
            expected = cpu.run(piece)
            if level:
                level(piece, expected, got)
            if found := difference(piece, inputs, expected, got):
                wrong[piece] = found
    return wrong, refused


def compare(emulator, pieces, inputs, level=None):
    """The same as text, for an assertion."""
    wrong, refused = disagreements(emulator, pieces, inputs, level)
    return "\n".join(list(wrong.values())[:5]), [piece.name for piece in refused]
