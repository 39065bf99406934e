import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.generator.support import seeded
from tgen import limits
from tgen.generator.expressions import ExpressionError, parse

NAMES = {"x": 32803, "y": -7, "seed": 26879}


def value_of(source):
    scope = SimpleNamespace(names=NAMES, apply=lambda function, operand=0: operand + 1000)
    expression = parse(source)
    expression.is_fractional(dict.fromkeys(NAMES, False))
    return expression.evaluate(scope)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("1 + 2 * 3", 7),
        ("1 << 2 + 1", 8),
        ("10 - 3 - 2", 5),
        ("y // 2", -4),
        ("y % 64", 57),
        ("0x1e-3", 27),
        ("0X8001_64", 0x800164),
        ("f64(1e-3)", 0.001),
        ("f32(.5 * x)", 16401.5),
        ("u32[u32[4] + 8]", 2012),
        ("\tx\n+ 1 ", 32804),
        (-5, -5),
    ],
)
def test_values(source, expected):
    assert value_of(source) == expected


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("", "found the end"),
        ("x y", "found 'y'"),
        ("(x", "expected ')'"),
        ("x / 2", "Use //"),
        ("2 ** 8", "found '**'"),
        ("x.real", "found '.'"),
        ("__import__('os')", "no function '__import__'"),
        ("aloc(4)", "Did you mean 'alloc'?"),
        ("u32(4)", "expected '['"),
        ("sed", "Did you mean 'seed'?"),
        ("010", "not a number"),
        ("401000h", "not a number"),
        ("f32(x) * 2", "must enclose the whole argument"),
        ("u32[x * 0.5]", "whole numbers only"),
        ("i64(0.5)", "whole numbers only"),
        ("1.0 << 2", "whole numbers only"),
        ("1 // 0", "divides by zero"),
        ("1 % (x - x)", "divides by zero"),
        ("1 << x", "cannot shift"),
        ("1 >> y", "cannot shift"),
        ("1e999", "too large"),
        ("9" * 5000, "not a number"),
        (" * ".join(["x"] * 10), "past 128 bits"),
        ("(" * 100_000, "levels deep"),
        ("-" * 100_000 + "x", "levels deep"),
        ("x" + " + x" * 100_000, "levels deep"),
    ],
    ids=lambda text: text[:24],
)
def test_refusals(source, cause):
    with pytest.raises(ExpressionError, match=re.escape(cause)):
        value_of(source)


def test_the_stated_depth_is_allowed():
    levels = limits.EXPRESSION_DEPTH - 1
    assert value_of("u32[" * levels + "x" + "]" * levels) == 32803 + 1000 * levels


ARITHMETIC = st.recursive(
    st.sampled_from([*NAMES, "0", "1", "3", "0x10", "255"]),
    lambda part: st.one_of(
        st.tuples(part, st.sampled_from(["+", "-", "*", "//", "%", ">>"]), part).map(" ".join),
        st.tuples(part, st.integers(0, 40)).map(lambda pair: "({} << {})".format(*pair)),
        part.map("({})".format),
        part.map("-{}".format),
    ),
    max_leaves=8,
)


@seeded(300)
@given(ARITHMETIC)
def test_arithmetic_is_pythons(source):
    try:
        value = value_of(source)
    except ExpressionError as error:
        assert re.search("zero|shift|bits", str(error))
    else:
        assert value == eval(source, {}, NAMES)


PIECES = [
    *"()[]+-*/%<>., \0٣é",
    "<<",
    "//",
    "x",
    "u32",
    "alloc",
    "f32",
    "i64",
    "0x",
    "9",
    "e",
    "1e308",
]


@seeded(600)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=8))
def test_any_text_gives_a_number_or_a_refusal(source):
    try:
        assert isinstance(value_of(source), int | float)
    except ExpressionError as error:
        assert str(error).endswith((".", "?"))
