"""`tgen capture` with a user's own command."""

import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import psutil
import pytest

from tests.dumped.profiles import write_profile
from tests.support import TGEN, run_tgen
from tgen.emulator.images.dump_files import open_dump, save_compact
from tgen.generator import Generator, load_profile


def capture(profile, *command, flags=()):
    return run_tgen("capture", "--profile", profile, *flags, "--", *command)


@pytest.mark.thorough
def test_a_capture_needs_no_other_file_and_keeps_its_key(linux, tmp_path):
    program = shutil.copy2(linux.path, tmp_path)
    subprocess.run(["strip", program], check=True)
    file, keys = write_profile(tmp_path, "game.dump"), []
    for _ in range(2):
        done = capture(file, program, -5, "generate")
        assert done.returncode == 0, done.stderr
        keys.append(load_profile(file))
    assert done.stdout.endswith(", as before\n")
    assert keys[0].dump.sha256 != keys[1].dump.sha256
    assert keys[0].fingerprint == keys[1].fingerprint
    assert not [each for each in psutil.process_iter(["exe"]) if each.info["exe"] == program]

    os.remove(program)
    with Generator(keys[1], 42) as generator:
        assert np.array_equal(generator.chunk(-7, 8).values, linux.heights(-7, 8, 42))
    assert "gives the game's own result" in run_tgen("verify", "--profile", file).stdout


@pytest.mark.thorough
def test_another_world_gets_another_key_and_no_secret_is_in_it(programs, tmp_path):
    program, file = programs("linux64"), write_profile(tmp_path, "game.dump", boot="")
    (script := tmp_path / "start").write_text(f'#!/bin/sh\nexec {program.path} "$@" generate\n')
    script.chmod(0o755)
    keys = set()
    for seed in (3, 4):
        command = [*TGEN, "capture", "--profile", file, "--seed", str(seed), "--", script, "{seed}"]
        said = subprocess.check_output(command, env=os.environ | {"LC_KEY": "hunter2"}, text=True)
        keys.add((profile := load_profile(file)).fingerprint)
        assert profile.only_seed == seed
    assert len(keys) == 2
    assert "this is a new world" in said
    assert b"hunter2" not in profile.dump.open().path.read_bytes()


@pytest.mark.thorough
def test_a_marker_is_proven_by_a_second_run(programs, tmp_path):
    program = programs("linux64")
    file = write_profile(tmp_path, "game.dump", boot="", dump="seed_marker = 0x5EED1234")
    assert "Put {seed} in the command" in capture(file, program.path, 1, "generate").stderr
    # With a digit added, the game never holds the marker itself.
    assert "holds no 0x5eed1234" in capture(file, program.path, "{seed}0", "generate").stderr
    assert not (tmp_path / "game.dump").exists()
    assert capture(file, program.path, "{seed}", "generate").returncode == 0
    with Generator(load_profile(file), -8) as generator:
        assert np.array_equal(generator.chunk(1, 1).values, program.heights(1, 1, -8))


@pytest.mark.thorough
def test_verify_fails_a_dump_that_does_not_give_the_games_result(programs, tmp_path):
    file = write_profile(tmp_path, "game.dump")
    capture(file, programs("linux64").path, 1, "generate")
    dump = open_dump(tmp_path / "game.dump")
    record = dump.contents.capture | {"result_sha256": "0" * 64}
    save_compact(
        replace(dump, contents=replace(dump.contents, capture=record)), tmp_path / "game.dump"
    )
    done = run_tgen("verify", "--profile", file)
    assert (done.returncode, "gives another result than the game did" in done.stdout) == (1, True)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("more", "command", "message"),
    [
        ("", (), "Give the command that starts the game"),
        (
            "[options]\nland = { default = 1 }",
            ("{program}", "{{land}}", "generate"),
            "Put {land} in dump.path",
        ),
        ("", ("no-such-game",), "Cannot start no-such-game"),
        ("", ("sh", "-c", "echo no licence; exit 3"), "ended with status 3, and had not reached"),
        ("[capture]\ntimeout = 2", ("{program}", 1, "idle"), "still running after 2 seconds"),
        ("[capture]\nat = \"vtable('Sea', 0)\"", ("{program}", 1, "idle"), "matches nothing"),
    ],
)
def test_a_game_that_cannot_be_captured_says_why(programs, tmp_path, more, command, message):
    words = [str(each).format(program=programs("linux64").path) for each in command]
    done = capture(write_profile(tmp_path, "game.dump", more=more), *words)
    assert (done.returncode, message in done.stderr) == (1, True), done.stderr
    assert not (tmp_path / "game.dump").exists()


def test_a_file_that_capture_did_not_make_is_never_replaced(programs, tmp_path):
    (tmp_path / "game.dump").write_text("mine")
    done = capture(write_profile(tmp_path, "game.dump"), programs("linux64").path, 1, "generate")
    assert "is not from tgen capture" in done.stderr
    assert (tmp_path / "game.dump").read_text() == "mine"
