"""Comparing an emulator with the CPU where some differences are allowed."""

from tests.differential.bench import Bench, difference
from tests.differential.states import states


def unflushed(count):
    """Without flush-to-zero and denormals-are-zero, which Unicorn refuses."""
    made = states(count).copy()
    made["mxcsr"] &= 0x7FBF
    return made


def compare(emulator, pieces, inputs, level=lambda piece, expected, got: None):
    """What is wrong and what is refused, once `level` has removed the allowed differences."""
    wrong, refused = [], []
    with Bench("native", pieces, inputs) as cpu, Bench(emulator, pieces, inputs) as bench:
        for piece in pieces:
            if (got := bench.run(piece)) is None:
                refused.append(piece.name)
                continue
            expected = cpu.run(piece)
            level(piece, expected, got)
            wrong += filter(None, [difference(piece, inputs, expected, got)])
    return "\n".join(wrong[:5]), refused
