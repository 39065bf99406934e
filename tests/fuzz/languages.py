"""A profile's expressions and a search's conditions: nearly right text, and what it then means."""

import itertools
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

from tests.fuzz.mutation import ODD_TEXT, spliced
from tgen.emulator.cpu.conventions import WINDOWS_32
from tgen.errors import TgenError
from tgen.generator import load_profile
from tgen.generator.steps.sample_values import argument_values
from tgen.profile.expressions.parser import parse
from tgen.search.conditions import read_condition
from tgen.search.near.clauses import clauses_of
from tgen.search.ranges import Range
from tgen.search.vocabulary import Vocabulary

_NUMBERS = (
    "0 1 2 -1 7 31 64 0x7fffffff 0x80000000 4294967296 0x7fffffffffffffff 0.5 -0.0 1e308 1e-320"
)
_COMPARISONS = ["<", "<=", "==", "!=", ">", ">="]
_OPERATORS = [*"+-*/%&|^", "//", "<<", ">>", "and", "or", *_COMPARISONS]
_EXPRESSIONS = {
    "start": ["{e}", "f32({e})", "f64({e})", "i64({e})"],
    "e": [
        *["{leaf}"] * 16,
        *(f"({{e}} {op} {{e}})" for op in _OPERATORS),
        *(f"{name}({{e}})" for name in ("abs", "floor", "u8", "i8", "u16", "i16", "i32", "-", "~")),
        *(
            "min({e}, {e})",
            "max({e}, {e})",
            "({e} if {e} else {e})",
            "(not {e})",
            "u32[{e}]",
            "f32[{e}]",
        ),
        *("call({e}, {start})", "struct({start}, u8({e}))", "text('é')", "wide_text('é')"),
    ],
    "leaf": [*"iiijjj", "x", "seed", "strength", *_NUMBERS.split()],
}
_CONDITIONS = {
    "start": ["{test}", "({start}) and {test}", "{test} or not {start}", "{m} < {m} <= {m}"],
    "test": [f"{{m}} {op} {{m}}" for op in _COMPARISONS],
    "m": [
        *("{n}", "{n}", "min({layer})", "max({layer})", "mean({layer})", "share({column} > {n})"),
        *('share(biome == "desert")', "count(village)", "-{m}"),
        *("blocks(sand)", "distance(village, {end})", "distance({end}, {end})"),
        *(f"({{m}} {op} {{m}})" for op in "+-*/"),
    ],
    "layer": ["height", "ground", "({layer} * {n})"],
    "column": ["{layer}", "biome", "blocks(sand)"],
    "end": ["tower", "spawns", "water == sea", "{column} > {n}"],
    "n": ["0", "1", "-2", "0.5", "1e29", "True", "1j"],
}


def sentence(rng, grammar, symbol="start", depth=0):
    """Rules come simplest first, and deep down only the first is taken."""
    rule = rng.choice(grammar[symbol] if depth < 6 or symbol == "leaf" else grammar[symbol][:1])
    first, *rest = rule.split("{")
    parts = (each.split("}") for each in rest)
    return first + "".join(sentence(rng, grammar, name, depth + 1) + after for name, after in parts)


def _typed(rng, grammar):
    text = sentence(rng, grammar)
    return spliced(rng, text, ODD_TEXT) if rng.random() < 0.4 else text


def expression(rng):
    """A `sample` step works out all of an argument's values at once, and must get the same."""
    names = {"i": 0, "j": 0, "x": -7, "seed": 2**63 + 5, "strength": 0.75}
    scope = SimpleNamespace(
        names=names, abi=WINDOWS_32, apply=lambda kind, *_: 1.5 if "_f" in kind else 3
    )
    axes = {"i": np.arange(3), "j": np.arange(2)[:, None]}
    tree = parse(_typed(rng, _EXPRESSIONS))
    tree.check_argument({name: isinstance(value, float) for name, value in names.items()})
    str(tree).encode()
    each = []
    for names["j"], names["i"] in itertools.product(range(2), range(3)):
        each.append(WINDOWS_32.pack(tree.argument(scope)))
    try:
        together = np.broadcast_to(argument_values(tree, scope, axes, lambda: None), (2, 3))
    except TgenError as error:
        raise AssertionError(tree) from error
    assert together.tobytes() == b"".join(each), tree
    return "read"


@contextmanager
def conditions():
    vocabulary = Vocabulary.of(load_profile("demo"))

    def condition(rng):
        """Knowing less about the measures must never rule a place out."""
        read = read_condition(text := _typed(rng, _CONDITIONS), vocabulary)
        values = {each: np.float64(rng.choice((0, 0, 1, -3, 0.25, 1e9))) for each in read.figures}
        clauses_of(read)
        holds = read.may_hold({each: Range.exactly(value) for each, value in values.items()})
        roughly = {each: Range(v - rng.randint(0, 2), v + 1) for each, v in values.items()}
        assert min(read.may_hold(roughly), read.may_hold({})) >= holds, text
        return "read"

    yield condition
