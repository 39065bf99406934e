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


def disagreements(emulator, pieces, inputs, level=None, bench=Bench):
    """Each piece that it gets wrong, with how, and those that it refuses.

    `level` removes the allowed differences.
    """
    wrong, refused = {}, []
    with bench("native", pieces, inputs) as cpu, bench(emulator, pieces, inputs) as emulated:
        for piece in pieces:
            if (expected := cpu.run(piece)) is None:  # Capstone takes more than the CPU does
                continue
            if (got := emulated.run(piece)) is None:
                refused.append(piece)
                continue
            if level:
                level(piece, expected, got)
            if found := difference(piece, inputs, expected, got):
                wrong[piece] = found
    return wrong, refused


def compare(emulator, pieces, inputs, level=None, bench=Bench):
    """The same as text, for an assertion."""
    wrong, refused = disagreements(emulator, pieces, inputs, level, bench)
    return "\n".join(list(wrong.values())[:5]), [piece.name for piece in refused]
