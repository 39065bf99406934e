"""Options and 64-bit seeds, as far as the generator."""

import hashlib
import pickle
import re
import struct

import numpy as np
import pytest

from tests.generator.support import GRID, steps_profile
from tgen.errors import InputError
from tgen.generator import Generator, ProfileError, load_profile
from tgen.generator.verify.report import verify

OPTIONS = """
[options]
floor = { default = 3, min = 1, max = 9 }
frequency = { default = 0.25, min = 0, max = 1 }
version = { default = "1.20", choices = { "1.18" = 22, "1.20" = 25, Beta = 1 } }
"""
RECORD = """
[[generate]]
call = "record"
args = ["floor", "version", "f32(0)", "f64(frequency)", "i64(seed)"]
"""
WIDE = "[world]\nseed_bits = 64\n"


@pytest.fixture
def profile(tmp_path):
    return load_profile(steps_profile(tmp_path, WIDE + OPTIONS + RECORD))


def seen(profile, seed=0):
    with Generator(profile, seed) as generator:
        return generator.chunk(0, 0).values.ravel().tolist()


def test_options_reach_the_guest(profile):
    assert seen(profile)[:4] == [3, 25, 0, 0.25]
    chosen = profile.with_options({"floor": " 9", "version": "beta"})
    chosen = pickle.loads(pickle.dumps(chosen.with_options({"frequency": "1e-3"})))
    assert chosen.option_values == {"floor": 9, "frequency": 0.001, "version": "Beta"}
    assert seen(chosen)[:4] == [9, 1, 0, 0.001]


def test_the_fingerprint_covers_values_and_not_their_spelling(profile, tmp_path):
    def key(**values):
        return profile.with_options(values).fingerprint

    assert profile.fingerprint == key(floor="03", frequency=0.25, version="1.20")
    assert key(floor=4) == key(floor="0x4") == key(floor=np.int8(4)) == key(floor="4.0")
    assert key(frequency=0) == key(frequency="-0.0")
    assert len({key(), key(floor=4), key(frequency=1), key(version="1.18")}) == 4
    assert profile.with_options({"floor": 4}).with_options({"floor": 3}) == profile
    other = OPTIONS.replace("default = 3, min = 1", "default = 4, min = 0")
    assert load_profile(steps_profile(tmp_path, WIDE + other + RECORD)).fingerprint == key(floor=4)
    assert load_profile(steps_profile(tmp_path, OPTIONS + RECORD)).fingerprint != key()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"flor": 1}, "no option 'flor'. Did you mean 'floor'?"),
        ({"floor": 10}, "Option floor: give a whole number from 1 to 9, not 10."),
        *(({"floor": bad}, "Option floor") for bad in ("", "2.5", "two", True, None, "9" * 9999)),
        *(({"frequency": bad}, "a number from 0 to 1") for bad in ("nan", "0,5", 1 << 99_999)),
        ({"version": "1.19"}, "Option version: '1.19' is not a choice."),
    ],
    ids=range(12),
)
def test_a_wrong_value_is_named(profile, values, message):
    with pytest.raises(InputError, match=re.escape(message)) as refusal:
        profile.with_options(values)
    assert type(refusal.value) is InputError


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[options]\na = { default = 0, min = 1 }", "options.a: its default is not allowed"),
        ("[options]\na = { default = 0, min = 1, max = 0 }", "options.a: min is greater"),
        ('[options]\na = { default = "3" }', "options.a: the default is a number"),
        ("[options]\na = { default = inf }", "options.a.default: give a number within"),
        ("[options]\nseed = { default = 1 }", "options.seed: 'seed' already has a meaning"),
        ("[options]\nchunk = { default = 1 }", "generate[1].save: 'chunk' is an option"),
        ("[world]\nseed_bits = 48", "world.seed_bits: "),
        (
            "[[known_answer]]\nseed = 4294967296\nx = 0\ny = 0\nstatic_objects = 0",
            "known_answer[1].seed: The seed does not fit in 32 bits",
        ),
        (
            "[[known_answer]]\nseed = 1\nx = 0\ny = 0\nstatic_objects = 0\noptions = { a = 1 }",
            "known_answer[1].options: The profile grid has no option 'a'. It has none.",
        ),
    ],
)
def test_a_wrong_declaration_is_named(write_profile, text, message):
    with pytest.raises(ProfileError, match=re.escape(message)):
        load_profile(write_profile(extra=text))


def test_a_wide_seed_is_signed_and_whole(profile):
    assert [profile.normalize_seed(n) for n in (-1, 2**64 - 1, 2**63)] == [-1, -1, -(2**63)]
    assert load_profile(GRID).normalize_seed(-1) == 2**32 - 1
    for bad in (2**64, -(2**63) - 1):
        with pytest.raises(InputError, match="64 bits"):
            profile.normalize_seed(bad)
    assert seen(profile, -2)[4:6] == [-1, 2**32 - 2]
    assert seen(profile, 0x1234_5678_9ABC_DEF1)[4:6] == [0x1234_5678, 0x9ABC_DEF1]


@pytest.mark.parametrize(
    ("world", "argument", "warns"),
    [
        ("", "i64(seed)", True),
        ("", "i64(seed * 3 + x)", True),
        ("", "i64((seed << 32) + x)", False),
        (WIDE, "i64(seed)", False),
        ("[world]\nseed_bits = 32\n", "i64(seed)", False),
    ],
)
def test_widening_a_32_bit_seed_earns_a_warning(tmp_path, world, argument, warns):
    steps = world + OPTIONS + RECORD.replace("i64(seed)", argument)
    warnings = load_profile(steps_profile(tmp_path, steps)).warnings
    assert [text.split(":")[0] for text in warnings] == ["generate[1].args[5]"] * warns


def test_known_answers_have_their_own_options_and_wide_seeds(tmp_path):
    def answer(seed, options, *values):
        digest = hashlib.sha256(struct.pack("<9d", *values, 0, 0, 0)).hexdigest()
        place = "x = 32768\ny = 32768"
        return f'[[known_answer]]\nseed = {seed}\n{place}\n{options}\nvalues_sha256 = "{digest}"\n'

    answers = answer(-1, "", 3, 25, 0, 0.25, -1, 2**32 - 1)
    answers += answer(5 << 32, 'options = { version = "1.18" }', 3, 22, 0, 0.25, 5, 0)
    path = steps_profile(tmp_path, WIDE + OPTIONS + RECORD + answers)
    found = [f for f in verify(str(path), seed=-1, options={"floor": 7}) if f.check[0] == "k"]
    assert [(each.outcome, each.detail) for each in found] == [
        ("ok", "seed -1, chunk (32768, 32768)"),
        ("ok", f"seed {5 << 32}, version=1.18, chunk (32768, 32768)"),
    ]
