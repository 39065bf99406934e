import codecs
import hashlib
import pickle
import re
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.generator.support import GRID, seeded
from tests.support import DATA
from tgen import limits
from tgen.errors import InputError, OutsideWorldError
from tgen.files import bundled
from tgen.generator import (
    Generator,
    ProfileError,
    builtin_profiles,
    load_profile,
    matching_profiles,
    normalize_seed,
)
from tgen.profile.shims import Shims

EVERY_KEY = DATA / "profiles" / "format-1.toml"


def test_format_1_still_loads_and_runs():
    profile = load_profile(EVERY_KEY)
    assert (profile.bounds, profile.home) == ((-10, -20, 10, 20), (-1, 2))
    with Generator(profile, 1) as generator:
        chunk = generator.chunk(0, 0)
        assert (generator.engine, generator.machine.heap.size) == ("unicorn", 2 << 20)
    # The written counter gives 1000, the stubbed rand 5, and the cell's index the rest.
    assert chunk.values.tolist() == [[1009, 1010], [1011, 1012]]
    assert chunk.height.tolist() == [[4, 5], [5, 6]]


def test_defaults():
    profile = load_profile(GRID)
    assert (profile.name, profile.chunk_size, profile.engine) == ("grid", 16, None)
    assert (profile.bounds, profile.home) == ((0, 0, 65535, 65535), (32768, 32768))
    assert pickle.loads(pickle.dumps(profile)) == profile == load_profile(profile.source)


def test_every_folder_of_profiles_is_built_in():
    assert set(builtin_profiles()) == {file.parent.name for file in bundled().glob("*/*.toml")}


def test_a_binary_finds_its_built_in_profile():
    assert matching_profiles(bundled("demo", "demo.exe").read_bytes()) == ["demo"]
    assert matching_profiles(GRID.with_suffix(".dll").read_bytes()) == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[layout]", "[layuot]", "the key 'layuot' is unknown here. Did you mean 'layout'?"),
        ('save = "chunk"', 'Save = "chunk"', "generate[1]: the key 'Save' is unknown here. Did"),
        ('call = "grid"', 'cal = "grid"', "Did you mean 'call'?"),
        (
            'call = "grid"',
            'call = "gird"',
            "generate[1].call: grid.dll does not export 'gird'. Did",
        ),
        ('call = "grid"', "call = 0x1000", "generate[1].call: 0x1000 lies outside grid.dll"),
        ('call = "grid"', "call = true", "generate[1].call: give an address"),
        ('call = "grid"', 'call = "grid"\nconvention = "stdcal"', "Did you mean 'stdcall'?"),
        ('call = "grid"', 'call = "grid"\nconvention = "thiscall"', "needs the key 'this'"),
        ('call = "grid"', 'call = "grid"\nreturns = "void"', "no result to save"),
        ('call = "grid"', 'call = "grid"\nwrite = 4', "A step does one thing"),
        ('"manager", "x"', '"manger", "x"', "generate[1].args[1]: the name 'manger' is unknown"),
        ('["seed"]', '["x"]', "boot[1].args[1]: the name 'x' is unknown here"),
        ('["seed"]', '["manager"]', "boot[1].args[1]: the name 'manager' is unknown here"),
        ('["seed"]', '["seed +"]', "boot[1].args[1]: expected a number or a name"),
        ('["seed"]', "[0.5]", 'boot[1].args[1]: say how wide the number is: "f32(0.5)"'),
        ('["seed"]', '["seed * 0.5"]', "Pass a float as f32(...) or f64(...)"),
        ('["seed"]', '"seed"', "boot[1].args: give a list"),
        ('["seed"]', "[seed]", "need quotes"),
        ('"x", "y"', '"x + (y << 32)"', "Pass a wider number as i64(...)"),
        ('save = "chunk"', 'save = "x"', "generate[1].save: 'x' already has a meaning"),
        ("[[boot]]", "[boot]", "write [[boot]]"),
        ("[layout]", "[[layout]]", "layout: give one table"),
        ('kind = "grid"', 'kind = "cubeworld_zone"', "Did you mean 'cubeworld-zone'?"),
        ('kind = "grid"', "", "layout: the key 'kind' is missing"),
        ('at = "chunk"', 'at = "chunks"', "layout.at: the name 'chunks'"),
        ('type = "i32"', 'type = "I32"', "layout.type: 'I32' is unknown. Did you mean 'i32'?"),
        ("size = 16", "size = 0", "layout.size: "),
        ("size = 16", "size = 100000", str(limits.CHUNK_SIDE)),
        ("size = 16", "size = true", "layout.size: "),
        ("size = 16", 'size = "16"', "layout.size: this takes no text"),
        ("size = 16", "", "layout.size: this is missing"),
        ("size = 16", "size = 16\nscale = nan", "layout.scale: "),
        ("heap_mib = 4", "heap_mib = 4096", "memory.heap_mib"),
        ('name = "grid"', 'name = "../up"', "name: use up to 64 letters"),
        ('name = "grid"', 'format = 2\nname = "grid"\nnew = 1', "Upgrade tgen"),
        ('name = "grid"', "name = “grid”", "straight quotes"),
        ('"grid.dll"', '"gone.dll"', "binary.path: there is no file"),
        ('"grid.dll"', '"world.toml"', "binary.path: world.toml is not a PE file"),
        ('"grid.dll"', r'"C:\Games\grid.dll"', "forward slashes"),
        ('"grid.dll"', r'"bin\new.dll"', "binary.path: a backslash in double quotes"),
        ('"grid.dll"', '"grid.dll"\nsha256 = "abc"', "binary.sha256: give 64 hexadecimal digits"),
        ('"grid.dll"', f'"grid.dll"\nsha256 = "{"0" * 64}"', "unknown build"),
        ("[memory]", "[world]\nbounds = [5, 0, 4, 9]\n[memory]", "world: bounds is [x0, y0"),
        ("[memory]", "[world]\nhome = [-1, 0]\n[memory]", "world: home lies outside"),
        ("[memory]", '[[patch]]\nat = "grid"\nbytes = "C"\n[memory]', "patch[1].bytes: give pairs"),
        ("[memory]", "[shims.sqlite]\n[replace]\nsqlite_open = 1\n[memory]", "'sqlite3_open'?"),
        ("[memory]", "a = " + "[" * 5000 + "\n[memory]", "nested too deeply"),
        ("[memory]", "a" + ".a" * 200_000 + " = 1\n[memory]", "nested too deeply"),
        ("[memory]", "a = {" + "'a' . " * 100_000 + "a = 1}\n[memory]", "nested too deeply"),
        ("[memory]", "#" * limits.PROFILE_BYTES, "larger than"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named_with_its_file_and_key(write_profile, old, new, message):
    with pytest.raises(ProfileError, match=re.escape(message)) as refusal:
        load_profile(write_profile((old, new)))
    assert "world.toml" in str(refusal.value)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("dmeo", "Did you mean 'demo'?"),
        ("", "no built-in profile"),
        ("missing.toml", "There is no profile at missing.toml"),
        (GRID.with_suffix(".dll"), "this is a binary"),
        (GRID.parent, "holds several profiles"),
    ],
)
def test_what_is_not_a_profile(source, message):
    with pytest.raises(ProfileError, match=re.escape(message)):
        load_profile(source)


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-16-le"),
        (b"", "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
        (codecs.BOM_UTF32_BE, "utf-32-be"),
        (b"", "utf-32-le"),
    ],
)
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_files_saved_on_other_systems(write_profile, tmp_path, mark, encoding, line_end):
    (tmp_path / "Bin").mkdir()
    (tmp_path / "grid.dll").rename(tmp_path / "Bin" / "GRID.dll")
    path = write_profile(('"grid.dll"', r"'.\bin\grid.DLL' # größer"))
    path.write_bytes(mark + path.read_text("utf-8").replace("\n", line_end).encode(encoding))
    assert load_profile(path).fingerprint == load_profile(GRID).fingerprint


def test_an_old_code_page_is_told_what_to_change(write_profile):
    path = write_profile()
    path.write_bytes(b"\n# gr\xf6\xdfer\n" + path.read_bytes())
    with pytest.raises(ProfileError, match=r"line 2 is not UTF-8 text\. Save the file as UTF-8"):
        load_profile(path)


def test_builds_that_make_the_same_terrain_share_a_fingerprint(write_profile, tmp_path):
    first = load_profile(write_profile()).fingerprint
    binary = tmp_path / "grid.dll"
    builds = [binary.read_bytes() + b"\0" * extra for extra in range(3)]
    listed = [hashlib.sha256(build).hexdigest() for build in builds[:2]]
    path = write_profile(('"grid.dll"', f'"grid.dll"\nsame_terrain = {listed}'))
    kept = []
    for build in builds:
        binary.write_bytes(build)
        kept.append(load_profile(path).fingerprint == first)
    assert kept == [True, True, False]


def test_the_fingerprint_follows_meaning_not_spelling(write_profile, tmp_path):
    def fingerprint(*changes, extra=""):
        return load_profile(write_profile(*changes, extra=extra)).fingerprint

    plain = fingerprint()
    sha256 = hashlib.sha256((tmp_path / "grid.dll").read_bytes()).hexdigest()
    assert plain == fingerprint(
        ('"x", "y"', '" (x)", "y "'),
        ("A tiny", "A small"),
        ('"grid.dll"', f'"grid.dll"\nsha256 = "{sha256.upper()}"'),
        ('call = "grid"', 'call = "grid"\nconvention = "cdecl" # the default'),
    )
    data = '[[data]]\npath = "a.db"'
    (tmp_path / "a.db").write_bytes(b"one")
    others = [
        fingerprint(('"x", "y"', '"y", "x"')),
        fingerprint(('"i32"', '"f32"')),
        fingerprint(extra="scale = 2"),
        fingerprint(extra="[stubs]\nrand = {}"),
        fingerprint(extra="[stubs]\nrand = { returns = 1 }"),
        fingerprint(extra="[shims.sqlite]"),
        fingerprint(extra='[[patch]]\nat = "hills"\nbytes = "C3"'),
        fingerprint(extra='[[patch]]\nat = "hills"\nbytes = "CC"'),
        fingerprint(extra=data),
    ]
    (tmp_path / "a.db").write_bytes(b"two")
    others.append(fingerprint(extra=data))
    with (tmp_path / "grid.dll").open("ab") as file:
        file.write(b"\0")
    others.append(fingerprint())
    assert len({plain, *others}) == 1 + len(others)


def test_a_stub_that_nothing_calls_earns_a_warning(write_profile):
    profile = load_profile(write_profile(extra="[stubs]\nsrand = {}\nrnad = {}"))
    assert profile.warnings == ("stubs.rnad: grid.dll does not import it. Did you mean 'rand'?",)


def test_a_binary_that_changes_after_loading_is_not_run(write_profile, tmp_path):
    profile = load_profile(write_profile())
    with (tmp_path / "grid.dll").open("ab") as file:
        file.write(b"\0")
    with pytest.raises(ProfileError, match=r"grid\.dll changed"):
        Generator(profile, 1)


@pytest.mark.parametrize("outside", [-1, 65536, 2**31, 2**32, 2**64])
def test_coordinates_are_refused_not_wrapped(outside):
    profile = load_profile(GRID)
    profile.check(0, np.int64(65535))
    for place in ((outside, 0), (0, outside)):
        with pytest.raises(OutsideWorldError, match="0 to 65535"):
            profile.check(*place)


def test_seeds_are_32_bits_signed_or_not():
    assert [normalize_seed(n) for n in (0, -1, 2**32 - 1, -(2**31))] == [
        0,
        2**32 - 1,
        2**32 - 1,
        2**31,
    ]
    for bad in (2**32, -(2**31) - 1, 1.0, "1", True):
        with pytest.raises(InputError, match="seed"):
            normalize_seed(bad)


ODD_VALUES = [
    *("true", "-1", "0", "1.5", "inf", "4294967296", "9" * 50, "1979-05-27", "[]", "[[]]", "{}"),
    *(
        '""',
        '"x"',
        '"/"',
        '"f32(1)"',
        '"\\u0000"',
        f'"{"a" * 300}"',
        "[1, 2]",
        "[{}]",
        "{ kind = [] }",
    ),
]


def test_a_mangled_profile_loads_or_is_refused(tmp_path):
    outcomes = []

    @seeded(400)
    @given(data=st.data())
    def attempt(data):
        lines = (
            EVERY_KEY.read_text().replace("../../guests", GRID.parent.parent.as_posix()).split("\n")
        )
        lines = [line for line in lines if line]
        for _ in range(data.draw(st.integers(1, 2))):
            at = data.draw(st.sampled_from(range(len(lines))))
            key = lines[at].partition("=")[0]
            lines[at] = data.draw(
                st.sampled_from(ODD_VALUES).map(f"{key}= {{}}".format)
                | st.sampled_from(["", *lines])
                | st.text(max_size=5)
            )
        path = tmp_path / "format-1.toml"
        path.write_text("\n".join(lines), encoding="utf-8")
        try:
            assert load_profile(path).name == tomllib.loads(path.read_text("utf-8"))["name"]
            outcomes.append("loaded")
        except ProfileError as error:
            outcomes.append("refused")
            assert "format-1" in str(error)

    attempt()
    assert min(outcomes.count("loaded"), outcomes.count("refused")) >= 5


def test_many_idle_stubs_are_all_named_but_few_are_searched_for(write_profile):
    stubs = "".join(f"mallok{number} = {{}}\n" for number in range(200))
    warnings = load_profile(write_profile(extra=f"[stubs]\n{stubs}")).warnings
    assert len(warnings) == 200
    assert sum("Did you mean 'malloc'?" in warning for warning in warnings) == 10


def test_the_shims_are_built_once_however_many_are_replaced(write_profile, monkeypatch):
    built = []
    monkeypatch.setattr("tgen.profile.checks.meaning.Shims", lambda s: built.append(s) or Shims(s))
    extra = '[stubs]\na = {}\nb = {}\n[replace]\na = "grid"\nb = "hills"\n'
    load_profile(write_profile(extra=extra))
    assert len(built) == 1
