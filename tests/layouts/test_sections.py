"""Columns of several arrays, steps before a loop's calls, and previews that are blocks."""

import numpy as np
import pytest

from tests.layouts.world import AIR, LEAVES, SEED, STONE, WATER, WOOD, chunks, with_steps
from tgen.emulator import GuestFault
from tgen.generator import Generator, ProfileError, load_profile
from tgen.profile.schema.layout_tables import Look, named

COLUMN = "size = 1\nheight = 3\ntype = 'u8'\nbottom = -2\n"
# Three sections of three levels and two more above; the second is left out.
SECTIONS = [(STONE, STONE, WOOD, WOOD, STONE), (), (WATER, AIR, AIR, LEAVES, LEAVES)]
SECTIONS += [(STONE, AIR, AIR, WOOD, WOOD)]


def stored(name, ids):
    fields = ", ".join(f"u8({each})" for each in ids)
    return f'value = "{f"struct({fields})" if ids else 0}"\nsave = "{name}"\n'


def with_sections(folder, keys):
    steps = "".join(f"[[generate]]\n{stored(f's{n}', ids)}" for n, ids in enumerate(SECTIONS))
    steps += '[[generate]]\nvalue = "struct(s0, s1, s2, s3)"\nsave = "table"\n'
    return with_steps(folder, steps, COLUMN + keys)


def test_sections_are_stacked_and_only_plants_reach_into_the_air_above(tmp_path):
    file = with_sections(tmp_path, 'at = "u32[table + 4 * k]"\nsections = "x"\noverhang = 2')
    low, high = chunks(file, (1, 0), (4, 0))
    assert low.voxels.ravel().tolist() == [STONE, STONE, WOOD] and low.floor == -2
    above = [WOOD, AIR, AIR, WATER, AIR, AIR, STONE, LEAVES, AIR]
    assert high.voxels.ravel().tolist() == [STONE, STONE, WOOD, *above]


@pytest.mark.parametrize(("count", "words"), [(0, "from 1 up"), (1 << 30, "limit is 33,554,432")])
def test_a_count_of_sections_that_makes_no_sense_is_a_fault(tmp_path, count, words):
    with pytest.raises(GuestFault, match=words):
        chunks(with_sections(tmp_path, f'at = "s0 + k"\nsections = {count}'), (0, 0))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('at = "s0"\nsections = 2', "at must use k"),
        ('at = "s0 + k"', "'k' is unknown"),
        ('at = "s0"\noverhang = 1', "overhang goes with sections"),
        ('at = "s0"\nnamed_blocks.air = { role = "air" }', "but not both"),
    ],
)
def test_a_mistake_in_sections_is_named(tmp_path, keys, words):
    with pytest.raises(ProfileError, match=words):
        load_profile(with_sections(tmp_path, keys))


def test_a_name_takes_its_own_entry_or_the_longest_that_fits():
    looks = {"*": Look(role="plant"), "a:*_water": Look(role="water"), "a:x": Look(role="air")}
    roles = [named(each, looks).role for each in ("a:x", "a:still_water", "b:y")]
    assert roles == ["air", "water", "plant"] and named("b:y", {}).role == "ground"


def test_a_preview_of_blocks_gives_ground_water_and_colours(tmp_path):
    columns = (STONE, WATER, WATER, AIR), (STONE, AIR, STONE, WOOD), (AIR, AIR, AIR, AIR)
    steps = f"[[generate]]\n{stored('ids', columns[0])}[[preview.generate]]\n"
    steps += stored("cells", sum(columns, ()))
    steps += '[preview.voxels]\nat = "cells"\ntype = "u8"\nheight = "1 + columns"\nbottom = 10\n'
    steps += "strides = { z = 1, x = 4, y = 12 }"
    profile = load_profile(with_steps(tmp_path, steps, COLUMN + 'at = "ids"'))
    with Generator(profile, SEED) as generator:
        preview = generator.preview(0, 0, 1, 3, 1)
    assert preview.ground.tolist() == [[11, 13, 10]]
    assert preview.water_depth.tolist() == [[2, 0, 0]]
    assert np.all(preview.colours[0, :2] == profile.spec.layout.palette[STONE].colour)
