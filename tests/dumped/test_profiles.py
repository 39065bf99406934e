"""`[dump]` in a profile, and all that stands on the generator."""

import json
import shutil

import numpy as np
import pytest
from minidump.minidumpfile import MinidumpFile

import tgen
from tests.dumped.profiles import SETS_THE_SEED, write_profile
from tests.dumped.programs import SEED
from tests.server import serve
from tests.support import run_tgen
from tgen.emulator.images.dump_files import open_dump
from tgen.generator import Generator, ProfileError, load_profile

MARKER = 0x5EED_1234


def heights(profile, seed, x, y, engine="auto"):
    with Generator(load_profile(profile), seed, engine=engine) as generator:
        return generator.chunk(x, y).values


def test_a_profile_gives_the_programs_own_numbers_for_other_seeds(program, engine, tmp_path):
    profile = load_profile(write_profile(tmp_path, program.dump()))
    with Generator(profile, 77, engine=engine) as generator:
        for seed, x, y in ((77, -3, 900), (-12345, 0, 1), (77, 2, 2)):
            generator.reseed(seed)
            chunk, own = generator.chunk(x, y), program.heights(x, y, seed)
            assert np.array_equal(chunk.values, own)
            trees = [[each // 65536 % 16 for each in tree.position[:2]] for tree in chunk.entities]
            assert trees == [[own[0, n] % 16, n] for n in range(3)]
        assert generator.engine == engine or program.is_windows  # MinGW's sin is the CPU's fsin


def with_steps(folder, program, text):
    (file := folder / "steps.toml").write_text(
        f"name = 'steps'\ndump.path = '{program.dump()}'\n{text}"
    )
    return load_profile(file)


def test_a_sample_loop_passes_every_kind_of_argument(program, engine, tmp_path):
    steps = """
        layout = { kind = "grid", at = "sums", size = 5, type = "f64" }
        [[generate]]
        sample = "weigh"
        args = ["i", "f64(j / 2)", "i64(1 << 40)", "f32(i * j)", "x", 6, "-i", "j", "f64(0.25)", "i + j"]
        returns = "f64"
        size = 5
        save = "sums"
    """  # noqa: E501
    j, i = np.indices((5, 5))
    values = (i, j / 2, 1 << 40, i * j, 3, 6, -i, j, 0.25, i + j)
    expected = sum(v * w for v, w in zip(values, (1, 2, 3, 5, 7, 11, 13, 17, 19, 23), strict=True))
    with Generator(with_steps(tmp_path, program, steps), 0, engine=engine) as generator:
        assert np.array_equal(generator.chunk(3, 0).values, expected)


def test_a_dump_may_fill_a_box_through_callbacks(program, engine, tmp_path):
    steps = """
        generate = [{ call = "build", args = ["set_block", "get_block"], returns = "void" }]
        [layout]
        kind = "voxels"
        size = 16
        height = 8
        type = "u8"
        blocks.0 = { name = "air", role = "air" }
        set_block = { args = ["_", "x", "y", "_", "_", "_", "z", "id"], coordinates = "chunk" }
        get_block = { args = ["x", "y", "z"], coordinates = "chunk" }
    """
    expected = np.zeros((8, 16, 16))
    expected[np.arange(16) // 2, 2, np.arange(16)], expected[0, 3, 0] = 1, 2
    with Generator(with_steps(tmp_path, program, steps), 0, engine=engine) as generator:
        assert np.array_equal(generator.chunk(0, 0).voxels, expected)


def test_a_breakpoints_registers_are_names(programs, engine, tmp_path):
    program = programs("linux64")
    file = write_profile(tmp_path, program.dump("generate"), boot="", dump=f"seed = {SEED}")
    text = file.read_text().replace("instance('World')", "rdi").replace("f64(0.5)", "f64(xmm0)")
    file.write_text(text.replace('"x", "y"', '"x + rsi", "y + rdx"'))
    assert np.array_equal(heights(file, SEED, 1, 1, engine), program.heights(4, 5))


@pytest.mark.parametrize(("dump", "own"), [("", 0), (f"seed = {SEED}", SEED)])
def test_a_dump_whose_seed_is_not_set_is_one_seeds_world(programs, tmp_path, dump, own):
    program = programs("linux64")
    file = write_profile(tmp_path, program.dump(), boot="", dump=dump)
    with tgen.World(profile=file, store="off", workers=1) as world:
        assert world.seed == own
        assert np.array_equal(world.chunk(1, 2).values, program.heights(1, 2))
    with pytest.raises(tgen.InputError, match=f"world of seed {own} alone"):
        tgen.World(profile=file, seed=26879, store="off")


def test_a_warning_about_the_seed_does_not_set_it(programs, tmp_path):
    boot = '[[boot]]\ncheck = "u32[world + 8]"\nequals = "seed"\nwarn = true'
    file = write_profile(tmp_path, programs("linux64").dump(), boot=boot, dump=f"seed = {SEED}")
    with pytest.raises(tgen.InputError, match=f"world of seed {SEED} alone"):
        heights(file, SEED + 1, 0, 0)


def test_a_marker_counts_only_once_a_second_run_has_proven_it(linux, tmp_path):
    marker, first = f"seed_marker = {MARKER}\n", linux.dump(seed=MARKER)
    file = write_profile(tmp_path, first, boot="", dump=marker)
    assert np.array_equal(heights(file, MARKER, 1, 2), linux.heights(1, 2, MARKER))
    with pytest.raises(tgen.InputError, match="has not been proven"):
        heights(file, 9, 1, 2)
    second = marker + f"second_run = {{ path = '{linux.dump()}', seed = %d }}"
    with pytest.raises(tgen.InputError, match="does not give the terrain of the game's own run"):
        heights(write_profile(tmp_path, first, boot="", dump=second % (SEED + 1)), 9, 1, 2)
    file = write_profile(tmp_path, first, boot="", dump=second % SEED)
    assert np.array_equal(heights(file, -9, 1, 2), linux.heights(1, 2, -9))


def test_the_key_follows_the_dump(programs, tmp_path):
    program, keys = programs("linux64"), []
    for name, seed in (("a", 1), ("b", 1), ("b", 2)):
        shutil.copy(program.dump(seed=seed), tmp_path / name)
        keys.append(load_profile(write_profile(tmp_path, name)))
    assert keys[0].fingerprint == keys[1].fingerprint != keys[2].fingerprint
    with pytest.raises(ProfileError, match="b changed after its profile was loaded"):
        Generator(keys[1], 1)
    same = f"same_terrain = {json.dumps([keys[0].dump.world, keys[2].dump.world])}"
    assert load_profile(write_profile(tmp_path, "b", dump=same)).fingerprint == keys[0].fingerprint


def test_the_key_follows_the_thread_and_the_marker(programs, tmp_path):
    """With no marker, the marker's land is stored as seed 0."""
    path = programs("linux64").dump()
    threads = [f"thread = {each.id}" for each in open_dump(path).contents.threads[:2]]
    tables = ("", f"seed_marker = {MARKER}", *threads)
    profiles = [load_profile(write_profile(tmp_path, path, boot="", dump=each)) for each in tables]
    assert len({each.fingerprint for each in profiles}) == 4


def test_an_option_may_choose_the_dump(programs, tmp_path):
    program = programs("linux64")
    for name, seed in (("one", 1), ("two", 2)):
        shutil.copy(program.dump(seed=seed), tmp_path / name)
    options = '[options]\nland = { default = "one", choices = { one = 1, two = 2, three = 3 } }'
    profile = load_profile(write_profile(tmp_path, "{land}", boot="", more=options))
    with Generator(profile.with_options({"land": "two"}), 0) as generator:
        assert np.array_equal(generator.chunk(1, 2).values, program.heights(1, 2, 2))
    with pytest.raises(ProfileError, match=r"no dump at .*three.*tgen capture --profile"):
        profile.with_options({"land": "three"})


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"more": '[binary]\npath = "a.exe"'}, r"either \[binary\].*or \[dump\]"),
        ({"more": '[[data]]\npath = "a"'}, "data: this does not apply to a dump"),
        ({"boot": "[[boot]]\nstart = true"}, "has started already"),
        ({"boot": '[[boot]]\ncall = "wiegh"'}, "Did you mean 'weigh'"),
        ({"boot": '[[boot]]\ncall = "libz.so!f"'}, "libz.so is not in the dump"),
        ({"boot": '[[boot]]\ncall = "now"\nregisters = { eax = 1 }'}, "Give one of rax"),
        ({"boot": "[[boot]]\ncall = \"pattern('4')\""}, "bytes in hexadecimal"),
        ({"dump": "thread = 1"}, "dump.thread: The dump has no thread 1"),
        ({"dump": "seed_marker = 5"}, "rare in memory"),
    ],
)
def test_mistakes_are_named(programs, tmp_path, parts, message):
    with pytest.raises(ProfileError, match=message):
        load_profile(write_profile(tmp_path, programs("linux64").dump(), **parts))


def test_a_profile_whose_seed_changes_nothing_serves_no_seed(programs, tmp_path):
    idle = '[[boot]]\nwrite = "world + 12"\nvalue = "i32(seed)"'
    done = run_tgen(
        "verify", "--profile", write_profile(tmp_path, programs("linux64").dump(), boot=idle)
    )
    assert done.returncode == 1
    assert "FAILED   boot          Other seeds give the same chunks" in done.stdout
    with pytest.raises(tgen.InputError, match="does not set the seed"):
        heights(tmp_path / "threaded.toml", 5, 0, 0)


def test_a_fault_on_other_seeds_is_no_proof_that_the_seed_is_set(programs, tmp_path):
    boot = '[[boot]]\ncall = "peek"\nargs = ["world if seed == 4 else 8"]'
    file = write_profile(tmp_path, programs("linux64").dump(), boot=boot)
    with pytest.raises(tgen.InputError, match=r"No seed was seen .* null read with seed 5"):
        heights(file, 4, 0, 0)
    with pytest.raises(tgen.GuestFault):
        heights(file, 5, 0, 0)


@pytest.mark.thorough
def test_the_commands_above_the_generator_work(linux, tmp_path):
    given = "--profile", write_profile(tmp_path, linux.dump()), "--store", tmp_path / "store"
    area = "--rect", "0,0,1,1"
    for command in (
        ("pregen", *area),
        ("export", *area, "--post", "erode", "-o", tmp_path / "eroded.tif"),
        ("chunk", 1, 0, "-o", tmp_path / "chunk.npz"),
    ):
        assert (done := run_tgen(*command, *given)).returncode == 0, done.stderr
    assert np.array_equal(np.load(tmp_path / "chunk.npz")["values"], linux.heights(1, 0, 26879))

    tallest = [linux.heights(0, 0, seed).max() for seed in range(8)]
    where = "--where", f"max(height) == {max(tallest)}", "--json"
    done = run_tgen("find", "seeds", "--seeds", "0..7", "--rect", "0,0,0,0", *where, *given[:2])
    found = [json.loads(line)["seed"] for line in done.stdout.splitlines()]
    assert found == [seed for seed, height in enumerate(tallest) if height == max(tallest)]

    done = run_tgen("dump", 1, 0, "-o", tmp_path / "debug.dmp", "--trace", *given[:2])
    address = int(dict(line.split(": ") for line in done.stdout.splitlines())["chunk_address"], 16)
    reader = MinidumpFile.parse(str(tmp_path / "debug.dmp")).get_reader()
    assert reader.read(address, 1024) == linux.heights(1, 0, 26879).tobytes()
    assert "mmap" in (tmp_path / "debug.dmp.trace").read_text()


@pytest.mark.thorough
def test_no_route_without_the_token_shows_the_dumps_bytes(programs, tmp_path):
    """The fault's report has them, and so has its cause, if they were taken for a pointer."""
    boot = '[[boot]]\ncall = "peek"\nargs = ["u32[world + 8] if seed == 1 else world"]'
    dump = programs("linux64").dump(seed=MARKER)
    file = write_profile(tmp_path, dump, boot=boot + SETS_THE_SEED)
    with serve(tmp_path, "--profile", file) as server:
        assert server.client.get("/v1/chunks/0/0.png").status_code == 200
        failed = server.client.get("/v1/chunks/0/0.json?seed=1")
        assert failed.json()["fault"] == "bad read"
        assert not any(each in failed.text for each in (f"{MARKER:x}", "rax", "dword ptr", "peek+"))
        assert str(programs("linux64").folder) not in server.client.get("/v1/profiles").text
        assert server.client.post("/v1/debug/dumps", json={"x": 0, "y": 0}).status_code == 401
