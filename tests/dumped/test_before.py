"""Steps before each call of a loop, and names of blocks, on dumps of either width."""

import numpy as np
import pytest

from tests.dumped.test_profiles import with_steps
from tests.support import run_tgen
from tgen.generator import Generator, ProfileError, load_profile
from tgen.terrain.palette import Role

CELLS = """
layout = { kind = "grid", at = "cells", size = 3, type = "f64" }
[[generate]]
value = "alloc(8 * 9)"
save = "cells"
[[generate]]
"""


def test_a_sample_writes_each_width_and_calls_before_each_call(linux, engine, tmp_path):
    steps = """
        sample = "libc.so.6!wmemcpy"
        args = ["cells + 8 * (3 * j + i)", "word", 2]
        returns = "void"
        size = 3
        before = [
          { write = "word", value = "i64(-1)" },
          { write = "word + 4", value = "i32(0x40000000 + j)" },
          { write = "word + 2", value = "i16(-i)" },
          { write = "word + 1", value = "u8(i * j)" },
          { call = "weigh", returns = "f64", args = [0, "f64(0)", "i64(0)", "f32(0)", 0, 0, 0, 0, "f64(0)", 0] },
          { call = "libc.so.6!wmemcpy", args = ["word", "word + 4", "i == 2"] },
        ]
        [[boot]]
        value = "alloc(8)"
        save = "word"
    """  # noqa: E501
    j, i = np.indices((3, 3))
    high = 0x4000_0000 + j
    low = np.where(i == 2, high, 0xFF | (i * j) << 8 | (-i % 0x10000) << 16)
    with Generator(with_steps(tmp_path, linux, CELLS + steps), 0, engine=engine) as generator:
        assert np.array_equal(generator.chunk(0, 0).values.view("<i8"), high << 32 | low)


def test_a_repeated_call_has_its_steps_before_it(programs, tmp_path):
    steps = """
        call = "libc.so.6!wmemcpy"
        args = ["cells + 8 * i", "cells + 64", 2]
        repeat = 8
        before = [{ write = "cells + 64", value = "f64(i * x)" }]
    """
    with Generator(with_steps(tmp_path, programs("linux64"), CELLS + steps), 0) as generator:
        assert generator.chunk(2, 0).values.ravel().tolist() == [0, 2, 4, 6, 8, 10, 12, 14, 14]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('before = [{ write = "cells", value = 1 }]', "before goes with repeat"),
        ('repeat = 1\nbefore = [{ value = 1, save = "one" }]', "takes writes, and calls"),
        ('repeat = 1\nbefore = [{ write = "cells", value = "j" }]', r"before\[1\]\.value.*'j'"),
        ('repeat = 1\nbefore = [{ call = "weight" }]', r"before\[1\]\.call.*does not export"),
    ],
)
def test_a_mistake_in_them_is_named(programs, tmp_path, keys, words):
    with pytest.raises(ProfileError, match=words):
        with_steps(tmp_path, programs("linux64"), f'{CELLS}call = "weigh"\n{keys}')


def test_capture_records_the_games_names_of_blocks(programs, tmp_path):
    program, text = (
        programs("linux64"),
        """
        name = "named"
        dump.path = "game.dump"
        generate = [{ value = "struct(u8(2))", save = "ids" }]
        capture.at = "vtable('World', 2)"
        [capture.block_names]  # the ends of the class's name, 5World
        count = 4
        at = "ptr[ptr[vtable('World') - 8] + 8] + 2 + i if i else 0"
        [layout]
        kind = "voxels"
        at = "ids"
        size = 1
        height = 1
        type = "u8"
        named_blocks = { "*ld" = { role = "plant" }, rld = { role = "air" } }
    """,
    )
    (file := tmp_path / "named.toml").write_text(text)
    done = run_tgen("capture", "--profile", file, "--", program.path, 1, "generate")
    assert done.returncode == 0, done.stderr
    kinds = [(k.id, k.name, k.role) for k in load_profile(file).spec.layout.palette.kinds]
    assert kinds == [(1, "rld", Role.AIR), (2, "ld", Role.PLANT), (3, "d", Role.GROUND)]

    file.write_text(text.replace('"game.dump"', f"'{program.dump()}'"))
    with pytest.raises(ProfileError, match=r"no names of blocks.*tgen capture"):
        load_profile(file)


def test_a_threads_heap_may_shrink(programs, tmp_path):
    """glibc then tries to open a file, once."""
    steps = """
        call = "libc.so.6!mallopt"
        args = [-3, "1 << 24"]
        [[generate]]
        call = "libc.so.6!free"
        args = ["call('libc.so.6!malloc', 1 << 22)"]
    """
    dump = programs("linux64").dump("generate")
    (file := tmp_path / "heap.toml").write_text(
        f"name = 'heap'\ndump.path = '{dump}'{CELLS}{steps}"
    )
    with Generator(load_profile(file), 0) as generator:
        assert not generator.chunk(0, 0).values.any()
