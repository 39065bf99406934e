"""A capture that keeps the files which the game has open."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support import need_program
from tgen.capture.capture import capture
from tgen.capture.tracer import CaptureError
from tgen.emulator import GuestFault
from tgen.generator import Generator, load_profile

PROFILE = """name = "reader"
dump.path = "game.dump"
capture = { terminal = true, open_files = [NAMES] }
generate = [{ call = "generate", args = ["x"], save = "cells" }]
layout = { kind = "grid", at = "cells", size = 4, type = "u8" }
world.bounds = [0, 0, 9, 0]
"""
DATA = np.random.default_rng(1).bytes(6001)

pytestmark = [pytest.mark.thorough, pytest.mark.usefixtures("native")]


def captured(folder, width, names):
    source, program = Path(__file__).with_name("reader.c"), folder / "game"
    subprocess.run([need_program("cc"), "-w", f"-m{width}", "-o", program, source], check=True)
    (folder / "land.dat").write_bytes(DATA)
    (profile := folder / "reader.toml").write_text(PROFILE.replace("NAMES", names))
    list(capture(str(profile), [str(program), str(folder / "land.dat")], folder))
    (folder / "land.dat").unlink()
    return load_profile(profile)


@pytest.mark.parametrize("width", [32, 64])
def test_each_chunk_reads_on_from_the_dumps_position(tmp_path, width):
    with Generator(captured(tmp_path, width, '"land.dat"'), 0) as generator:
        for x in (3, 0, 3):
            wanted = (
                DATA[7:11] + DATA[11 + 100 * x :][:4] + DATA[5000 + x :][:4] + DATA[-3:] + b"\3"
            )
            assert generator.chunk(x, 0).values.tobytes() == wanted


def test_a_file_that_is_not_named_or_not_open_is_an_error(tmp_path):
    with pytest.raises(GuestFault, match=r"read on a file that capture\.open_files does not name"):
        captured(tmp_path, 64, "")
    with pytest.raises(CaptureError, match=r"not reading 'land\.bin'. Did you mean 'land\.dat'"):
        captured(tmp_path, 64, '"land.bin"')
