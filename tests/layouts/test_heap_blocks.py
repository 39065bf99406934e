"""A layout reads nothing past a heap block, and all that lies within one."""

import numpy as np
import pytest

from tests.support import GUESTS
from tgen.emulator import BadAddressError, FaultKind, GuestFault, Machine
from tgen.emulator.gather import gather
from tgen.generator import Generator, load_profile
from tgen.generator.layouts.arrays import read_array
from tgen.profile.shapes import Axis

GRID = '[layout]\nkind = "grid"\nsize = 16\ntype = "u8"\n'
LAYER = '[layout.layers]\nwet = { at = "short", type = "u8" }\n'
TREES = """[layout.entities.trees]
at = "short + 4"
size = 8
coordinates = "chunk"
fields = { x = { at = 0, type = "u16" }, y = { at = 2, type = "u16" } }
"""


@pytest.fixture
def chunk(tmp_path, engine):
    def chunk(layout, steps="generate"):
        blocks = {"short": 128, "whole": 256, "pool": 300_000}
        text = f'name = "blocks"\n[binary]\npath = "{(GUESTS / "grid" / "grid.dll").as_posix()}"\n'
        text += "[world]\nbounds = [0, 0, 0, 0]\n"
        text += "".join(
            f'[[{steps}]]\nvalue = "alloc({n})"\nsave = "{k}"\n' for k, n in blocks.items()
        )
        (tmp_path / "profile.toml").write_text(text + GRID + layout)
        with Generator(load_profile(tmp_path / "profile.toml"), 1, engine=engine) as generator:
            return generator.chunk(0, 0)

    return chunk


@pytest.mark.parametrize(
    ("layout", "steps", "cause"),
    [
        ('at = "short"', "generate", "layout failed.* byte 256 .* has 128 bytes"),
        ('at = "short"', "boot", "layout failed.* byte 256 .* has 128 bytes"),
        ('at = "pool + 299745"', "generate", "byte 300,001 .* has 300,000 bytes"),
        ('at = "pool + 400000"', "generate", "in no heap block"),
        (f'at = "whole"\n{LAYER}', "generate", "layout.layers.wet.* has 128 bytes"),
        (f'at = "whole"\n{TREES}count = 17', "generate", "trees.* byte 136 .* has 128 bytes"),
    ],
)
def test_reading_past_a_block_is_a_fault_that_names_it(chunk, layout, steps, cause):
    with pytest.raises(GuestFault, match=cause) as caught:
        chunk(layout, steps)
    assert caught.value.kind == FaultKind.BAD_RESULT


def test_reading_to_a_blocks_last_byte_is_not(chunk):
    assert len(chunk(f'at = "pool + 299744"\n{TREES}count = 16').entities) == 16


@pytest.mark.parametrize("inset", [0, 4])
def test_many_small_blocks_are_each_checked(inset):
    with Machine() as machine:
        blocks = np.array([machine.alloc(inset + 12) for _ in range(50)]) + inset
        counts = np.full(50, 3)
        assert len(gather(machine, blocks, counts)) == 150
        with pytest.raises(BadAddressError, match=f"byte {inset + 16} .* has {inset + 12} bytes"):
            gather(machine, blocks, counts + (np.arange(50) == 31))
        machine.free(blocks[17].item() - inset)
        with pytest.raises(BadAddressError, match="freed"):
            gather(machine, blocks, counts)


def test_rows_may_each_have_a_block():
    with Machine() as machine:
        rows = [machine.alloc(16) for _ in range(4)]
        for y, row in enumerate(rows):
            machine.write(row, bytes([y]) * 16)

        def read(count):
            axes = [Axis("x", 16, 1), Axis("y", count, rows[1] - rows[0])]
            return read_array(machine, None, rows[0], np.dtype("u1"), axes)

        assert read(4).tolist() == [[y] * 16 for y in range(4)]
        with pytest.raises(BadAddressError, match="in no heap block"):
            read(5)


def test_a_samples_results_end_where_its_size_says(tmp_path):
    (tmp_path / "profile.toml").write_text(
        f"name = 'few'\n[binary]\npath = '{GUESTS / 'loops' / 'loops.dll'}'\n[[generate]]\n"
        "sample = '_digits@12'\nconvention = 'stdcall'\nargs = [0, 'j', 'i']\nsize = [7, 9]\n"
        f"save = 'out'\n{GRID}at = 'out'"
    )
    generator = Generator(load_profile(tmp_path / "profile.toml"), 1)
    with generator, pytest.raises(GuestFault, match="has 252 bytes"):
        generator.chunk(0, 0)
