import math
import struct

import numpy as np
import pytest

from tests.generator.support import STEPS, export_address, steps_profile
from tgen import limits
from tgen.emulator import FaultKind, GuestFault
from tgen.generator import Generator, load_profile

SEEN = f"address({export_address(STEPS, 'seen')})"


@pytest.fixture
def run(tmp_path, engine):
    def run(steps, x=3, y=5, **options):
        profile = load_profile(steps_profile(tmp_path, steps, **options))
        with Generator(profile, -2, engine=engine) as generator:
            return generator.chunk(x, y)

    return run


def test_arguments_of_every_width(run):
    steps = f"""
        [[generate]]
        call = {export_address(STEPS, "record")}
        args = ["x - y", "seed * 3", "f32(x * 0.1)", "f64(y * 0.1)", "i64(x - (y << 32))"]
    """
    expected = [-2, 2**32 - 6, float(np.float32(3 * 0.1)), 0.5, -5, 3]
    assert run(steps).values.ravel().tolist()[:6] == expected


def test_conventions_and_results(run):
    steps = """
        [[boot]]
        call = "_subtract@8"
        convention = "stdcall"
        args = [1, 9]
        returns = "i32"
        save = "negative"
        [[boot]]
        call = "minus_two_to_the_40th"
        returns = "i64"
        save = "wide"
        [[generate]]
        call = "@digits@12"
        convention = "fastcall"
        args = ["x", "y", 7]
        save = "number"
        [[generate]]
        call = "quarter"
        args = ["x"]
        returns = "f32"
        save = "part"
        [[generate]]
        call = "record"
        args = ["negative // 2", "number", "f32(part)", "f64(part + 1)", "i64(wide + 1)"]
    """
    assert run(steps).values.ravel().tolist()[:6] == [-4, 357, 0.75, 1.75, -256, 1]


def test_allocating_writing_and_reading(run):
    steps = f"""
        [[generate]]
        value = "alloc(8)"
        save = "pair"
        [[generate]]
        write = "pair + 4"
        value = "x * y"
        [[generate]]
        write = "{SEEN}"
        value = "f64(u32[pair] + u32[pair + 4] + first_allocation() - pair)"
    """
    assert run(steps).values[0, 0] == 15


def test_stubs_replacements_and_patches_in_a_relocated_binary(run):
    steps = f"""
        [stubs]
        GetSystemMetrics = {{ returns = -21, pops = 4 }}
        seven = {{ returns = 7, pops = 8 }}
        [replace]
        seven = {export_address(STEPS, "_subtract@8")}
        [[patch]]
        at = "minus_two_to_the_40th"
        bytes = "B8 09000000 c3"
        [[generate]]
        call = "_subtract@8"
        convention = "stdcall"
        args = [0, 0]
        save = "replaced"
        [[generate]]
        call = "minus_two_to_the_40th"
        save = "patched"
        [[generate]]
        call = "record"
        args = [0, "10 * replaced + patched", "f32(0)", "f64(0)", "i64(0)"]
        [[generate]]
        call = "screen"
    """
    assert run(steps).values[0, :2].tolist() == [-42, 79]


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ('value = "u32[x]"\nsave = "a"', r"generate\[1\] failed: .* no memory at 0x3"),
        ('value = "1 // (x - 3)"\nsave = "a"', r"generate\[1\] failed: it divides by zero"),
        ('write = "address(0x20000000)"\nvalue = 1', "read-only"),
        ('check = "x"\nequals = "y"\nmessage = "Not square"', "Not square .*0x3, expected 0x5"),
    ],
)
def test_a_step_that_cannot_be_done_is_a_fault_that_names_it(run, step, cause):
    with pytest.raises(GuestFault, match=cause) as caught:
        run(f"[[generate]]\n{step}")
    assert caught.value.kind == FaultKind.BAD_RESULT


def test_a_warning_check_warns_once_and_changes_nothing(tmp_path, caplog):
    steps = '[[generate]]\ncheck = "u32[x]"\nequals = 0\nmessage = "Odd"\nwarn = true'
    with Generator(load_profile(steps_profile(tmp_path, steps)), 1) as generator:
        assert generator.chunk(0, 0).size == generator.chunk(1, 0).size == 3
        assert generator.warnings == caplog.messages
        assert generator.warnings == ["Odd (generate[1]: it reads memory that is not there)."]


def writing(data):
    words = struct.unpack(f"<{len(data) // 4}I", data)
    return "".join(
        f'[[generate]]\nwrite = "{SEEN} + {4 * i}"\nvalue = {word}\n'
        for i, word in enumerate(words)
    )


TOP = limits.BLOCK_Z - 1


@pytest.mark.parametrize(
    ("kind", "code", "values", "heights"),
    [
        ("u8", "B", [0, 1, 200, 255], [0, 1, 200, 255]),
        ("i16", "h", [-32768, -1, 0, 32767], [-32768, -1, 0, 32767]),
        ("u16", "H", [0, 1, 40000, 65535], [0, 1, 40000, 65535]),
        ("i32", "i", [-(2**31), -3, 3, 2**31 - 1], [-TOP, -3, 3, TOP]),
        ("f32", "f", [-0.5, 2.75, math.nan, math.inf], [-1, 2, 0, TOP]),
        ("f64", "d", [-math.inf, 1e308, -0.0, 5e-324], [-TOP, TOP, 0, 0]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_grids_keep_their_numbers_bit_for_bit(run, kind, code, values, heights):
    data = struct.pack(f"<4{code}", *values)
    chunk = run(writing(data), layout=f'size = 2\ntype = "{kind}"')
    assert (chunk.values.tobytes(), chunk.values.dtype) == (data, np.dtype(f"<{code}"))
    assert chunk.height.tolist() == [heights[:2], heights[2:]]


def test_grid_columns_are_coloured_by_height(run):
    layout = 'size = 2\ntype = "u8"\nscale = 2\noffset = -20'
    chunk = run(writing(bytes([0, 20, 55, 255])), layout=layout)
    assert chunk.height.ravel().tolist() == [-20, 20, 90, 490]
    sand, grass, rock, snow = chunk.blocks.tolist()
    assert [sand[3], grass[3], rock[3], snow[3]] == [9, 4, 6, 10]
    assert grass[1] > max(grass[0], grass[2]) and min(snow[:3]) > 240
