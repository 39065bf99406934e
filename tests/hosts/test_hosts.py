"""Windows and Arm give Linux's bytes. Each is a real Python for that system, in an emulator."""

import math
import re
from pathlib import Path

import pytest

from tests.dumped.profiles import write_profile
from tests.dumped.programs import Program
from tests.dumped.test_replay import opened
from tests.dumped.test_wasm import chosen
from tests.hosts.pythons import Arm
from tests.server import running
from tests.support import GUESTS
from tgen import formats
from tgen.emulator.images.dump_files import open_dump
from tgen.generator import Generator, load_profile

pytestmark = [pytest.mark.thorough, pytest.mark.timeout(900)]

FLOATS = GUESTS / "floats" / "light.toml"
DUMP_CHECKS = Path(__file__).with_name("dump_checks.py")
SEED = 26879
# Windows' Python cannot start under Wine with a file for its output.
THROUGH_PIPES = ["bash", "-c", 'exec "$@" < <(:) > >(cat) 2> >(cat >&2)', "-"]


def on_linux(profile, x, y):
    with Generator(load_profile(profile), SEED) as generator:
        return formats.encode(generator.chunk(x, y), "tgc")


def test_it_verifies_makes_serves_and_pregenerates(host):
    floats = ("--profile", host.spell(FLOATS))
    report = host.tgen("verify", *floats)
    assert re.search(r"^ok +boot .* engine wasm$", report, re.M)
    assert re.search(r"^ok +engines .*unicorn", report, re.M)

    is_arm = isinstance(host.python, Arm)
    # Translating the demo under qemu is slow, and floating point is where Arm differs most.
    profile, options, place = (FLOATS, floats, (9, 9)) if is_arm else ("demo", (), (32803, 32803))
    host.tgen("chunk", *place, "-o", "one.tgc", *options)
    assert (host.folder / "one.tgc").read_bytes() == on_linux(profile, *place)

    assert '"generated": 3' in host.tgen("pregen", "--rect", "1,5,3,5", "--json", *floats)
    for x in (1, 2, 3):
        (stored,) = (host.folder / "store").rglob(f"{x}_5.tgc")
        assert stored.read_bytes() == on_linux(FLOATS, x, 5)

    command = [*THROUGH_PIPES, *host.python.command, "-m", "tgen", "serve", "--port", "0", *floats]
    with running(command, host.folder, host.variables | {"TGEN_TOKEN": "secret"}) as server:
        for x in (3, 4):
            assert server.client.get(f"/v1/chunks/{x}/5.tgc").content == on_linux(FLOATS, x, 5)
        assert server.metric("tgen_chunks_generated_total") == 1
        if is_arm:  # which has no ONNX Runtime
            answer = server.client.get("/v1/chunks/2/5.tgc?post=erode")
            assert answer.status_code == 501
            assert "pip install onnxruntime" in answer.json()["detail"]


def test_it_runs_a_64_bit_linux_dump_whose_routines_were_chosen_for_this_cpu(host, tmp_path):
    program = Program("linux64", tmp_path)
    unpacked = open_dump(program.dump(avx=True)).path  # which needs none of this host's libraries
    with opened(unpacked, "native") as machine:
        routines = [chosen(machine, name) for name in ("pow", "strlen", "memset")]
    said = host.run(host.spell(DUMP_CHECKS), host.spell(unpacked), *routines)
    assert said.split() == [*(math.pow(n / 7, 2.3).hex() for n in range(1, 60)), "45", "wasm"]
    if isinstance(host.python, Arm):  # where translating the whole program would take minutes
        return
    profile = write_profile(tmp_path, host.spell(unpacked))
    options = ("--profile", host.spell(profile), "--seed", 77, "--engine", "wasm")
    host.tgen("chunk", 9, 2, "-o", "one.tgc", *options)
    made = formats.load(host.folder / "one.tgc")
    assert made.values.tolist() == program.heights(9, 2, 77, avx=True).tolist()
