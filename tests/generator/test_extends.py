"""A profile that extends others is the profile that says it all in one file."""

import shutil

import pytest

from tests.generator.support import GRID, STANDIN, make_game
from tgen import limits
from tgen.generator import Generator, ProfileError, load_profile
from tgen.profile.extending import read_builds


def written(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.toml").write_text(text, "utf-8")
    return folder / "mine.toml"


def test_a_renamed_built_in_profile_is_the_same_world(tmp_path):
    mine = load_profile(written(tmp_path, mine='extends = "demo"\nname = "mine"'))
    assert (mine.name, mine.fingerprint) == ("mine", load_profile("demo").fingerprint)


def test_tables_merge_and_the_binary_is_found_beside_its_own_profile(tmp_path):
    (tmp_path / "grid.dll").write_text("not this one")
    mine = written(tmp_path, mine=f"extends = '{GRID}'\n[layout]\nsea_level = 7")
    with Generator(load_profile(mine), 1) as ours, Generator(load_profile(GRID), 1) as theirs:
        assert ours.chunk(1, 2).sea_level == 7
        assert (ours.chunk(1, 2).values == theirs.chunk(1, 2).values).all()
        assert ours.profile.fingerprint != theirs.profile.fingerprint
        assert ours.profile.toml_files == (GRID, mine)


def test_a_path_that_it_gives_is_relative_to_itself(tmp_path):
    shutil.copy(GRID.with_suffix(".dll"), tmp_path)
    mine = written(tmp_path, mine=f"extends = '{GRID}'\nbinary.path = 'grid.dll'")
    assert load_profile(mine).binary.path == tmp_path / "grid.dll"


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("", [("a", "1"), ("b", "2")]),
        ("[boot.2]\nvalue = 5", [("a", "1"), ("b", "5")]),
        ("[boot.3]\nvalue = 5\nsave = 'c'", [("a", "1"), ("b", "2"), ("c", "5")]),
        ("[[boot]]\nvalue = 5\nsave = 'c'", [("c", "5")]),
    ],
)
def test_steps_are_changed_added_or_replaced(tmp_path, text, steps):
    base = "boot = [{ value = 1, save = 'a' }, { value = 2, save = 'b' }]"
    mine = written(tmp_path, base=base, mine=f"extends = ['demo', 'base.toml']\n{text}")
    (build,) = read_builds(mine)
    assert [(step.save, str(step.value)) for step in build.spec.boot] == steps


def test_a_folders_shared_part_is_no_build(tmp_path):
    text = (STANDIN / "later.toml").read_text()
    (md5,) = (line for line in text.splitlines() if line.startswith('md5 = "'))
    written(tmp_path, base=text.replace(md5, ""), mine=f"extends = 'base.toml'\n[binary]\n{md5}")
    profile = load_profile(tmp_path, make_game(tmp_path / "game", "later"))
    assert profile.source == str(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("extends = 'mine.toml'", "mine.toml would extend itself"),
        ("extends = 'back.toml'", "back.toml: extends: mine.toml would extend itself"),
        ("extends = 'gone.toml'", "extends: there is no file 'gone.toml' in"),
        ('extends = "\\u0000.toml"', "there is no file"),
        ("extends = 'cubeworld'", "Did you mean 'cubeworld/later'"),
        ("extends = 3", "in quotes"),
        ("extends = 'broken.toml'", "broken.toml: this is not valid TOML"),
        (f"extends = {['demo'] * limits.PROFILE_FILES}", "up to 16 files"),
        ("extends = 'demo'\n[boot.99]\nsave = 'a'", r"boot: .* under \[boot.1\]"),
        ("extends = 'demo'\n[boot]\nsave = 'a'", r"boot: .* under \[boot.1\]"),
        ("extends = 'demo'\n[layout]\nsise = 3", "Did you mean 'size'"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, words):
    with pytest.raises(ProfileError, match=words):
        load_profile(written(tmp_path, mine=text, back="extends = 'mine.toml'", broken="="))
