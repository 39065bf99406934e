"""Conditions: what is read, what is refused, and that bounds never rule out a true value."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.generator.support import seeded
from tgen.errors import InputError
from tgen.generator import load_profile
from tgen.search.conditions import read_condition
from tgen.search.ranges import Range
from tgen.search.vocabulary import Vocabulary

DEMO = Vocabulary.of(load_profile("demo"))
CLEAN = 'max(height) >= 60 and count("stone circle") == 1 or share(biome == "desert") > -0.5'


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.upper(),
        CLEAN.replace('"', "'"),
        CLEAN.replace('"', "").replace("stone circle", "stone_circle"),
        CLEAN.replace('("', "(\u201c").replace('= "', "= \u201c").replace('"', "\u201d"),
        CLEAN.replace(">=", "≥").replace("-", "−").replace(" ", "\xa0"),
        CLEAN.replace('"', ""),
        CLEAN.replace("==", "="),
        "\ufeff  " + CLEAN.replace(" and ", "\r\n\tand ") + "\r\n",
    ],
)
def test_a_condition_as_people_type_it(typed):
    assert read_condition(typed, DEMO) == read_condition(CLEAN, DEMO)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "Cannot read"),
        ("max(height) > 60 && min(height) > 0", "with and, or and not"),
        ("share(height < 0) < 10%", "from 0 to 1"),
        ("max(height) > 1 # and min(height) > 9", "found '#'"),
        ("max(height) > 0,5", "found ','"),
        ("median(height) > 1", "blocks, count, distance, max, mean, min, share"),
        ("max(hieght) > 1", "biome, block, ground, height"),
        ('count("castle") > 0', "lighthouse, pyramid"),
        ('share(biome == "moon") > 0', "desert, forest"),
        ('share(biome < "desert") > 0', "== or !="),
        ("share(block == water) > 0.5", "no solid block 'water'.*snow, wood. .*water_depth > 0"),
        ("share(biome == desert or forest) > 0", 'biome == "forest"'),
        ("share(water) > 0.5", "lake, none, river, sea"),
        ("height > 60", "is no measure"),
        ("village", r"mean count\(village\) > 0\?"),
        ("stone circle > 1", r"mean count\(stone circle\)\?"),
        ("sand", r"blocks\(sand\) > 0"),
        ("desert", r'share\(biome == "desert"\) > 0.5'),
        ("biome == desert", r"share\(biome == desert\) > 0.5\.$"),
        ("share(biome == desert) > 50", r"end at 1. For 50%, write share\(.*\) > 0.5"),
        ("max(biome) > 1", r"means nothing.*share\(biome == beach\)"),
        ("count(sand) > 0", r"blocks\(sand\) > 0"),
        ("blocks(air) > 0", "no block 'air'.*sand"),
        ("distance(village) < 9", "two things"),
        ("distance(village, sea) < 9", 'water == "sea"'),
        ("distance(village, ground) < 9", "ground > 0"),
        ("distance(village, tower) < 20000", "16,384 blocks"),
        ("max(height)", r"max\(height\) > 0"),
        ("share(height) > 0", "height > 0"),
        ("max(max(height)) > 0", "a layer"),
        ("max(1) > 0", "names no layer"),
        ("1 < 2", "measures nothing"),
        ("__import__('os').getcwd() == 1", "Cannot read"),
        ("max(height) > 9**9**9", r"found '\*\*'"),
        ("max(height) > 1e999", "not a number|too large"),
        ("max(height) > " + "-" * 1000 + "1", "more than 64 levels"),
        ("max(height) > 1" + " " * 2000, "limit is 2,000"),
    ],
)
def test_a_mistake_is_named(text, words):
    with pytest.raises(InputError, match=words):
        read_condition(text, DEMO)


@pytest.mark.parametrize(
    "text",
    [
        'share(biome == "desert" and (height > 20 or not ground < -1.5))',
        "share(0 < height <= 9)",
        "max((height - ground) * 2 - (1 - ground))",
    ],
)
def test_a_measure_is_called_what_was_typed(text):
    typed = text.replace(" < ", "<").replace(" - ", "-").upper().replace("DESERT", "desert")
    assert [each.text for each in read_condition(f"{typed} > 0", DEMO).measures] == [text]


def test_comparisons_chain_and_lists_may_be_long():
    chained = read_condition("0 < max(height) < 9", DEMO)
    assert chained == read_condition("0 < max(height) and max(height) < 9", DEMO)
    listed = read_condition(" or ".join(f"max(height)=={n}" for n in range(100)), DEMO)
    holds = [listed.may_hold({listed.measures[0]: Range.exactly(n)}) for n in (0.0, 99.0, 100.0)]
    assert holds == [True, True, False]


numbers = st.integers(-4, 4).filter(bool).map(str) | st.sampled_from(["max(height)", "min(height)"])
sums = st.recursive(numbers, lambda n: st.builds("({} {} {})".format, n, st.sampled_from("+-*"), n))
tests = st.builds(
    "{} / {} {} {}".format, sums, numbers, st.sampled_from(["<", "<=", ">", ">=", "==", "!="]), sums
)
logic = st.recursive(
    tests,
    lambda t: st.builds("({} {} {})".format, t, st.sampled_from(["and", "or", "and not"]), t),
    max_leaves=4,
)


@seeded(80)
@given(logic, st.integers(1, 5), st.integers(-5, -1), st.integers(0, 3))
def test_it_means_what_python_means(text, most, least, slack):
    text = f"({text}) and max(height) > min(height)"
    truth = eval(text.replace("max(height)", f"({most})").replace("min(height)", f"({least})"))
    condition = read_condition(text, DEMO)
    values = {m: np.float64(most if m.kind == "max" else least) for m in condition.measures}
    assert condition.may_hold({m: Range.exactly(v) for m, v in values.items()}) == truth
    assert condition.may_hold({m: Range(v - slack, v + 1) for m, v in values.items()}) >= truth


def test_dividing_by_zero_rules_out_no_place_that_may_hold():
    condition = read_condition("count(village) / count(pyramid) > 2", DEMO)
    villages, pyramids = condition.measures
    none = {pyramids: Range.exactly(0.0)}
    assert condition.may_hold(none | {villages: Range(0.0, 3.0)})
    assert condition.may_hold(none | {villages: Range.exactly(3.0)})
    assert not condition.may_hold(none | {villages: Range.exactly(0.0)})
