"""The `tiles` layout, and entities in lists and within records."""

import json

import numpy as np
import pytest

from tests.levels.castle import PASSAGE, PROFILE, changed, floor_of, level_of
from tgen import formats, limits
from tgen.emulator import FaultKind, GuestFault
from tgen.errors import InputError, OutsideWorldError
from tgen.generator import ProfileError, load_profile

AT, SIZE = 'at = "ptr[level + 12]"\n', 'size = ["u32[level + 4]", "u32[level + 8]"]'
PIECES = """[layout.pieces]
within = "halls"
at = "ptr[parent + 16]"
size = ["parent_width", "parent_height"]
fill = 9
[layout.tiles]"""
FROM_HALLS = (AT, ""), ('type = "u8"', 'type = "u16"'), ("[layout.tiles]", PIECES)
FIRST_HALL = "ptr[level + 16]"


def entities_of(level):
    return json.loads(formats.encode(level, "json"))["entities"]


def written(at, value):
    return "[layout]", f'[[generate]]\nwrite = "{at}"\nvalue = "{value}"\n[layout]'


@pytest.mark.parametrize(("seed", "number"), [(7, 1), (4_000_000_000, 4)])
def test_a_level_has_the_guests_own_sides_and_lists(seed, number):
    level, wanted = level_of(seed=seed, number=number), floor_of(seed, number)
    assert np.array_equal(level.tiles, wanted.tiles)
    assert np.array_equal(level.solid, wanted.tiles == 0)
    assert entities_of(level) == wanted.entities
    assert [*level.origin] == wanted.origin
    assert np.array_equal(level.layer("light"), np.indices(level.tiles.shape).sum(0) * ~level.solid)
    with pytest.raises(InputError, match="no heights"):
        level.height  # noqa: B018


def test_a_tile_may_be_some_bits_of_a_record(tmp_path):
    bits = """at = "ptr[level + 24]"
    strides = { x = "4 * u32[level + 8]", y = 4 }
    bits.kind = [27, 3]
    value = "kind"
    """
    assert np.array_equal(level_of(changed(tmp_path, (AT, bits))).tiles, floor_of(7, 2).tiles)


def test_a_level_is_pieced_together_from_its_halls(tmp_path):
    level, wanted = level_of(changed(tmp_path, *FROM_HALLS)), floor_of(7, 2)
    assert np.array_equal(level.tiles, np.where(wanted.tiles % PASSAGE, wanted.tiles, 9))
    assert entities_of(level)["wells"] == wanted.entities["wells"] != []
    assert np.array_equal(level.solid, level.tiles == 9)  # which the profile does not list


def test_records_are_chosen_and_fields_worked_out(tmp_path):
    things = "[layout.entities.things.fields]"
    more = f"""where = "x == 4 and parent_width > 5"
    {things}
    initial = {{ value = "u8[ptr[record]]", type = "u8" }}
    rest = {{ value = "ptr[record] + 1", type = "text", length = 3 }}"""
    wanted = floor_of(3, 4).entities
    expected = [
        each | {"initial": ord(each["name"][0]), "rest": each["name"][1:4]}
        for each in wanted["things"]
        for hall in [wanted["halls"][each["parent"]]]
        if each["position"][0] == hall["position"][0] + 4 and hall["width"] > 5
    ]
    assert 0 < len(expected) < len(wanted["things"])
    assert entities_of(level_of(changed(tmp_path, (things, more)), 3, 4))["things"] == expected


def test_a_ring_ends_at_its_head(tmp_path):
    ring = written("ptr[ptr[level + 20] + 12] + 12", "level + 20")
    profile = changed(tmp_path, ring, ("next = 12", 'next = 12\nend = "level + 20"'))
    assert entities_of(level_of(profile))["stairs"] == floor_of(7, 2).entities["stairs"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            [written(f"ptr[{FIRST_HALL} + 24] + 24", FIRST_HALL)],
            r"entities\.halls failed: the list has a cycle: record 2 points back to record 1",
        ),
        ([written(f"{FIRST_HALL} + 24", 16)], "record 1 of the list has a wild pointer, 0x10"),
        ([written(f"{FIRST_HALL} + 24", "alloc(8)")], "wild pointer.* which has 8 bytes"),
        (
            [written(f"{FIRST_HALL} + 20", 32)],
            r"things failed: within record 1 of the halls, the list has a wild pointer, 0x20",
        ),
        ([written(f"{FIRST_HALL} + 20", "struct(64, 0, 0)")], r"name has a wild pointer, 0x40"),
        ([written(f"{FIRST_HALL} + 28", 70_000)], "claims 70,000 records.* limit .* 65,536"),
        ([written("level + 4", -3)], r"layout\.size failed: The size is -3 × "),
        ([written("level + 4", 20_000)], "limit is 16,384 a side"),
        ([written("level + 8", 500)], "of the heap block"),
        (
            [*FROM_HALLS, written("level + 8", 5)],
            "pieces failed: within record 1.* leave the level",
        ),
    ],
)
def test_what_the_guest_gets_wrong_is_a_fault_that_says_where(tmp_path, changes, message):
    with pytest.raises(GuestFault, match=message) as caught:
        level_of(changed(tmp_path, *changes))
    assert caught.value.kind == FaultKind.BAD_RESULT


def test_lists_within_records_share_one_limit(monkeypatch):
    monkeypatch.setattr(limits, "ENTITY_BYTES", 8 * 34 * 3)
    assert len(floor_of(3, 4).entities["things"]) > 3
    with pytest.raises(GuestFault, match="goes on past the limit for these, 3 records"):
        level_of(seed=3, number=4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (SIZE, "size = 16", r"layout\.size: give two, along x and then y"),
        (AT, "", r"give at, the address of the tiles, or \[layout\.pieces\]"),
        ("solid = true", "sollid = true", r"layout\.tiles\.0: .*Did you mean 'solid'"),
        ("next = 12\n", "", "list goes with next"),
        ('within = "halls"', 'within = "hall"', "Did you mean 'halls'"),
        ("next = 24", 'next = 24\nwithin = "things"', "would be within itself"),
        ('within = "halls"\n', "", "goes with within"),
        ("parent + 20", "parent_depth", r"things\.list: the name 'parent_depth' is unknown"),
        ('["well"]', '["wel"]', "no tile is 'wel'. Did you mean 'well'"),
        ("[memory]", "[world]\nbounds = [0, 0, 3, 3]\n[memory]", r"world\.bounds: .* a level"),
        (SIZE, f'{SIZE}\noption = "floor"', "names no whole-number option"),
        (SIZE, f"{SIZE}\nsea_level = 0", "'sea_level' is unknown here"),
    ],
)
def test_a_mistake_in_the_profile_is_named(tmp_path, old, new, message):
    with pytest.raises(ProfileError, match=message):
        load_profile(changed(tmp_path, (old, new)))


def test_a_level_is_the_one_chunk():
    with pytest.raises(OutsideWorldError, match=r"each is chunk \(0, 0\)"):
        load_profile(PROFILE).check(1, 0)
