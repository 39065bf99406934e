import hashlib
import subprocess
import sys
from itertools import islice

import pytest

from tests.generator.support import GRID, msvc_rand
from tgen.emulator import FaultKind, GuestFault
from tgen.errors import OutsideWorldError
from tgen.formats import tgc
from tgen.generator import Generator, load_profile

PLACES = [(0, 0), (65535, 65535), (32803, 32803), (1, 0), (0, 0)]


def expected_values(seed, x, y):
    """grid.c's formula, for a guest that has made no chunk before."""
    draws = islice(msvc_rand(seed), 256)
    values = [draw % 8 + (x * 7 + y * 13 + i) % 61 for i, draw in enumerate(draws)]
    return [x & 255, x >> 8, y & 255, y >> 8, *values[4:]]


@pytest.fixture(scope="module")
def generator(engine):
    with Generator(load_profile(GRID), -5, engine=engine, timeout=1) as generator:
        yield generator


def test_no_chunk_leaves_a_trace_in_the_next(generator, engine):
    for place in PLACES + PLACES[::-1]:
        assert generator.chunk(*place).values.ravel().tolist() == expected_values(-5, *place)
    assert generator.machine.engine == engine


def test_another_process_makes_the_same_bytes(generator):
    script = (
        "import sys, hashlib; from tgen.generator import *; from tgen.formats import tgc\n"
        "with Generator(load_profile(sys.argv[1]), 2**32 - 5, engine='unicorn') as generator:\n"
        "    print(hashlib.sha256(tgc.encode(generator.chunk(7, 9))).hexdigest())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, GRID], text=True)
    assert printed.strip() == hashlib.sha256(tgc.encode(generator.chunk(7, 9))).hexdigest()


def test_the_addresses_hold_the_chunk_and_the_manager(generator):
    chunk = generator.chunk(3, 4)
    assert generator.machine.read(generator.chunk_address, 1024) == chunk.values.tobytes()
    assert generator.machine.read_u32(generator.manager_address) == 2**32 - 5


@pytest.mark.parametrize(
    ("x", "kind"),
    [
        (65001, FaultKind.NULL_WRITE),
        (65002, FaultKind.TIMEOUT),
        (65003, FaultKind.ABORT),
        (65005, FaultKind.BAD_RESULT),
    ],
)
def test_a_fault_costs_one_chunk(generator, x, kind):
    with pytest.raises(GuestFault) as caught:
        generator.chunk(x, 8)
    assert caught.value.kind == kind
    assert f"seed {2**32 - 5}, chunk ({x}, 8)" in caught.value.report
    assert generator.chunk(1, 2).values.ravel().tolist() == expected_values(-5, 1, 2)


def test_outside_the_world_nothing_runs(generator):
    with pytest.raises(OutsideWorldError):
        generator.chunk(65536, 0)


def test_a_debugger_sees_the_machine_before_boot_and_at_a_fault():
    seen = []
    with pytest.raises(GuestFault) as caught:
        Generator(
            load_profile(GRID),
            666,
            prepare=lambda machine: seen.append(machine.modules[-1].name),
            on_fault=lambda machine, fault: seen.append(machine.read(0x10000000, 2)),
        )
    assert seen == ["grid.dll", b"MZ"]
    assert "seed 666, boot" in caught.value.report


def test_a_boot_that_hangs_is_stopped(write_profile):
    hang = '[[boot]]\ncall = "grid"\nargs = ["manager", 65002, 0]'
    path = write_profile(("[binary]", "timeout = 0.1\nboot_timeout = 0.2\n[binary]"), extra=hang)
    with pytest.raises(GuestFault, match="Time-out"):
        Generator(load_profile(path), 1)


def test_a_null_chunk_is_named_as_one(write_profile):
    profile = load_profile(write_profile(('at = "chunk"', 'at = "chunk - chunk"')))
    with Generator(profile, 1) as generator, pytest.raises(GuestFault, match="null pointer"):
        generator.chunk(0, 0)
