import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.generator.support import seeded
from tgen import limits
from tgen.profile.expressions.parser import parse
from tgen.profile.expressions.tree import ExpressionError

NAMES = {"x": 32803, "y": -7, "seed": 26879}


def value_of(source):
    scope = SimpleNamespace(names=NAMES, apply=lambda _, operand=0, *more: operand + 1000)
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
        ("x / 2", 16401.5),
        ("x & 0xF == 3", 1),
        ("~y ^ 1 | 16", 23),
        ("y < 0 and not x < 0.5", 1),
        ("x < 0 and 1 // (x - x)", 0),
        ("5 or 1 // (x - x)", 1),
        ("1 // (x - x) if y > 0 else 2 if x else 3", 2),
        ("u8(y) + i8(200) + u16(y) + i16(x) + i32(0xFFFFFFFF)", 249 - 56 + 65529 - 32733 - 1),
        ("floor(y / 2) + abs(y) + min(x, y) + max(x, y)", -4 + 7 + 32796),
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
        ("x && y", "Write and"),
        ("x = 1", "Compare with =="),
        ("0 < x < 9", "do not chain"),
        ("x / 0", "divides by zero"),
        ("x / 2 & 1", "whole numbers only"),
        ("i16[x / 2]", "i16[] takes whole"),
        ("u24[x]", "no type 'u24'"),
        ("floor(1e308 * x)", "has no floor"),
        ("'plains'", "write text("),
        ("text(x)", "takes a text in quotes"),
        ("text('plains)", "Close the quotes"),
        ("struct()", "has 0 values, and takes 1 to 1,024"),
        ("struct(x / 2)", "Pass a float as f32"),
        ("call(f32(1))", "must enclose"),
        ("min(x)", "takes 2"),
        ("not " * 100_000 + "x", "levels deep"),
        ("1 if x else " * 100_000 + "x", "levels deep"),
        ("2 ** 8", "found '**'"),
        ("x.real", "found '.'"),
        ("__import__('os')", "no function '__import__'"),
        ("aloc(4)", "Did you mean 'alloc'?"),
        ("u32(4)", "no function 'u32'"),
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


@pytest.mark.parametrize("name", ["text", "call", "struct", "min", "u8", "not", "if", "and"])
def test_a_profile_may_have_saved_a_value_under_a_word_of_the_language(name):
    scope = SimpleNamespace(names={name: 5})
    assert parse(f"{name} - 1 + {name} * {name}").evaluate(scope) == 29


def test_the_stated_depth_is_allowed():
    levels = limits.EXPRESSION_DEPTH - 1
    assert value_of("u32[" * levels + "x" + "]" * levels) == 32803 + 1000 * levels


SHAPES = ["~{}", "(not ({}))", "({} if {} else {})"]
SHAPES += [f"({{}} {comparison} {{}})" for comparison in ("==", "!=", "<", "<=", ">", ">=")]
ARITHMETIC = st.recursive(
    st.sampled_from([*NAMES, "0", "1", "3", "0x10", "255"]),
    lambda part: st.one_of(
        st.tuples(part, st.sampled_from([*"+-*%&|^", "//", ">>"]), part).map(" ".join),
        st.tuples(part, st.integers(0, 40)).map(lambda pair: "({} << {})".format(*pair)),
        part.map("({})".format),
        part.map("-{}".format),
        st.tuples(st.sampled_from(SHAPES), st.lists(part, min_size=3, max_size=3)).map(
            lambda pair: pair[0].format(*pair[1])
        ),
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
    *"()[]+-*/%<>., \0٣é&|~='",
    *("text", "struct", "call", " if ", " else ", "not ", "u8"),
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


def test_any_text_gives_a_number_or_a_refusal():
    numbers = []

    @seeded(600)
    @given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=8))
    def attempt(source):
        try:
            numbers.append(value_of(source))
        except ExpressionError as error:
            assert str(error).endswith((".", "?"))

    attempt()
    assert numbers and all(isinstance(each, int | float) for each in numbers)
