"""Steps that loop, call through pointers, or pass values in registers and structs."""

import re

import numpy as np
import pytest

from tests.support import GUESTS
from tgen.emulator import FaultKind, GuestFault
from tgen.generator import Generator, ProfileError, load_profile

SEEN = "at = \"address('seen')\"\nsize = 3\ntype = 'f64'"
TELL = '\n[[generate]]\ncall = "tell"'


@pytest.fixture
def load(tmp_path):
    def load(steps, layout=SEEN, top=""):
        path = tmp_path / "loops.toml"
        path.write_text(
            f"name = 'loops'\n{top}\n[binary]\npath = '{GUESTS / 'loops' / 'loops.dll'}'\n"
            f"[[generate]]\n{steps}\n[layout]\nkind = 'grid'\n{layout}\n",
            encoding="utf-8",
        )
        return load_profile(path)

    return load


@pytest.fixture
def run(load, engine):
    def run(*arguments, **options):
        with Generator(load(*arguments, **options), 9, engine=engine) as generator:
            generator.chunk(4, 6)
            values = generator.chunk(3, 5).values
            assert generator.machine.engine == engine
            return values.ravel().tolist()

    return run


def shown(*expressions):
    return "".join(
        f'\n[[generate]]\nwrite = "address(\'seen\') + {8 * n}"\nvalue = "f64({each})"'
        for n, each in enumerate(expressions)
    )


@pytest.mark.parametrize(
    ("keys", "total", "calls"),
    [
        ('args = [2]\nrepeat = "x + 1"', 8, 4),
        ('args = ["i"]\nrepeat = 5', 10, 5),
        ("args = [2]\nrepeat = 0", 0, 0),
        ("args = [3]\nuntil = \"call('has_reached', 10)\"", 12, 4),
        ("args = [3]\nuntil = \"call('has_reached', 0)\"", 0, 0),
        ("args = [3]\nuntil = \"call('has_reached', 10)\"\nrepeat = 2", 6, 2),
        ('args = ["sum + 1"]\nsave = "sum"\nuntil = "sum > 10"', 15, 4),
    ],
)
def test_repeat_and_until(run, keys, total, calls):
    assert run(f'call = "add"\n{keys}{TELL}')[:2] == [total, calls]


def test_a_counter_hides_a_saved_name_only_in_its_step(run):
    steps = 'value = 77\nsave = "i"\n[[generate]]\ncall = "add"\nargs = [1]\nrepeat = 3'
    assert run(steps + shown("i"))[0] == 77


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ('call = "add"\nargs = [0]\nuntil = "x < 0"', r"generate\[1\].until was still false after"),
        ('call = "add"\nargs = [0]\nrepeat = 4000000000', r"generate\[1\] was repeating after"),
        ('sample = "same"\nsize = 700\nargs = ["u8[address(\'seen\') + i * j % 8]"]', "limit"),
    ],
    ids=["until", "repeat", "sample"],
)
def test_an_endless_loop_is_a_time_out(run, steps, words):
    with pytest.raises(GuestFault, match=words) as caught:
        run(steps, top="timeout = 0.3")
    assert caught.value.kind == FaultKind.TIMEOUT


def test_calls_through_a_vtable_and_through_saved_pointers(run):
    steps = """
        value = "address('object')"
        save = "it"
        [[generate]]
        call = "u32[u32[it] + 4]"
        convention = "thiscall"
        this = "it"
        args = ["x"]
        save = "less"
        [[generate]]
        value = "address('divide')"
        save = "pointer"
        [[generate]]
        call = "pointer"
        args = [20, "y"]
        save = "same"
        [[generate]]
        call = "same"
        args = ["call(pointer, 42, 7)"]
        save = "exported"
    """
    assert run(steps + shown("less", "same", "exported"))[:3] == [47, 4, 6]


REGISTERS = "esi = 1000, edi = '{0}', ebp = '{1}', eax = 7, XMM1 = 'f32({0})', xmm7 = 'f64({1}/4)'"


@pytest.mark.parametrize(
    ("result", "expected"),
    [("returns_in = 'ebx'", 992), ("returns_in = 'xmm2'\nreturns = 'f64'", 3.75)],
)
def test_arguments_and_results_in_registers(run, result, expected):
    registers = REGISTERS.format("x", "y")
    steps = f"call = 'private_convention'\nregisters = {{ {registers} }}\n{result}\nsave = 'r'"
    assert run(steps + shown("r"))[0] == expected


@pytest.mark.parametrize(("returns", "expected"), [("u8", 0x82), ("i8", -126), ("u16", 0x8182)])
def test_a_narrow_result_ignores_the_rest_of_its_register(run, returns, expected):
    steps = f"call = 'same'\nargs = [0x7F7F8182]\nreturns = '{returns}'\nsave = 'r'"
    assert run(steps + shown("r"))[0] == expected


def test_a_struct_is_laid_out_as_the_compiler_does(run):
    fields = "u8(200), i16(-x), i8(-1), f64(0.1), text('é,)'), f32(y / 2), wide_text('龍a')"
    steps = f'call = "take"\nargs = ["struct({fields}, i64(-seed << 32))"]'
    assert run(steps)[:8] == [200, -3, -1, 0.1, 2.5, -9, 0xC3A92C29, 0x9F8D_0061]


def test_reads_and_writes_of_every_width(run):
    steps = """
        value = "struct(i64(-2), f32(1.5), f64(-0.25))"
        save = "p"
        [[generate]]
        write = "p + 1"
        value = "u8(0x180)"
    """
    reads = ("u8[p]", "i8[p]", "u16[p]", "i16[p]", "i32[p]", "i64[p]", "u64[p] >> 40")
    expected = [0xFE, -2, 0x80FE, -0x7F02, -0x7F02, -0x7F02, 0xFFFFFF, 1.5, -0.25]
    assert run(steps + shown(*reads, "f32[p + 8]", "f64[p + 16]")) == expected


def grid(kind, size=4):
    return f"at = 'out'\nsize = {size}\ntype = '{kind}'"


def each(function, size=4):
    return [function(i, j) for j in range(size) for i in range(size)]


def single(value):
    return float(np.float32(value))


SAMPLES = {
    "stdcall": (
        "'_digits@12'\nconvention = 'stdcall'\nargs = ['i', 'x', 'j']",
        "i32",
        lambda i, j: 100 * i + 30 + j,
    ),
    "fastcall": (
        "'@mixed@24'\nconvention = 'fastcall'\nreturns = 'f64'\n"
        "args = ['f64(j)', 'i', 'f32(i * j)', 'y', 'j']",
        "f64",
        lambda i, j: 10000 * j + 1000 * i + 100 * i * j + 50 + j,
    ),
    "float": (
        "'same_single'\nreturns = 'f32'\nargs = ['f32((x * 4 + i) / 7 - j)']",
        "f32",
        lambda i, j: single((12 + i) / 7 - j),
    ),
    "narrow": ("'same'\nreturns = 'u8'\nargs = ['i - j']", "u8", lambda i, j: (i - j) % 256),
    "short": ("'same'\nreturns = 'i16'\nargs = ['i - 999 * j']", "i16", lambda i, j: i - 999 * j),
    "general": (
        f"'private_convention'\nregisters = {{ {REGISTERS.format('i', 'j')} }}\nreturns_in = 'ebx'",
        "i32",
        lambda i, j: 1007 - i * j,
    ),
    "xmm": (
        f"'private_convention'\nregisters = {{ {REGISTERS.format('i', 'j')} }}\n"
        "returns_in = 'xmm2'\nreturns = 'f64'",
        "f64",
        lambda i, j: i * j / 4,
    ),
    "vtable": (
        "\"u32[u32[address('object')] + 4 * (j % 2)]\"\nconvention = 'thiscall'\n"
        "this = \"address('object')\"\nargs = ['i']",
        "i32",
        lambda i, j: 50 - i if j % 2 else 50 + i,
    ),
    "in order": ("'add'\nargs = [1]", "i32", lambda i, j: 4 * j + i + 1),
    "aligned": ("'misalignment'\nargs = ['i']", "i32", lambda i, j: 0),
}


@pytest.mark.parametrize("case", SAMPLES)
def test_sample(run, case):
    keys, kind, function = SAMPLES[case]
    assert run(f"size = 4\nsave = 'out'\nsample = {keys}", grid(kind)) == each(function)


@pytest.mark.parametrize(
    "source",
    [
        "(i * 0x9E3779B97F4A7C15 + j * 0xC2B2AE3D27D4EB4F ^ seed) >> 7",
        "(i - 2) * 2000000000 * (j - 2) * 2000000000 * 3",
        "(i - 2) // (j + 1) + (i - 2) % -3 + (-i >> j) + (i << 20 * j) + ~j",
        "(i < j) + (i == j) + (i >= 2) - (j != 1)",
        "(12 // i if i else -1) + min(i, j) * max(j, 2) + abs(i - j)",
        "((1 << 53) + i) / 3 > 3002399751580331 + j * 0.0",
    ],
)
def test_a_sampled_expression_is_pythons(run, source):
    steps = f"sample = 'same_wide'\nsize = 4\nargs = ['i64({source})']\n"
    steps += "returns = 'u64'\nsave = 'out'"
    found = np.array(run(steps, grid("f64")), "<f8").view("<u8").tolist()
    assert found == each(lambda i, j: eval(source, {"i": i, "j": j, "seed": 9}) % 2**64)


def test_a_sample_may_be_a_box_of_any_size_and_may_give_nothing(run):
    steps = "sample = '_digits@12'\nconvention = 'stdcall'\nargs = ['k', 'j', 'i + 0 * k']\n"
    box = [100 * k + 10 * j + i for k in range(6) for j in range(2) for i in range(3)]
    assert run(f"{steps}size = ['x', 2, 'y + 1']\nsave = 'out'", grid("i32", 6)) == box
    steps = "sample = 'put'\nreturns = 'void'\nsize = 3\n"
    steps += "args = [\"address('seen') + 8 * (3 * i + j)\", '3 * j + i']"
    assert run(steps) == [0, 3, 6, 1, 4, 7, 2, 5, 8]


@pytest.mark.parametrize(
    ("keys", "kind", "words"),
    [
        ("'divide'\nargs = [1, 'i + 4 * j - 6']", "divide error", "i = 2, j = 1.\n.*generate.1"),
        (
            "'_digits@12'\nargs = [1, 2, 3]",
            "stack imbalance",
            "removed 12 bytes .* not 0",
        ),
        ("'same'\nargs = [1]\nreturns = 'f32'", "bad result", "no floating-point .* returns_in"),
        ("'same'\nargs = ['1 // (i - j)']", "bad result", r"generate\[1\] failed: it divides by"),
    ],
)
def test_a_sample_that_goes_wrong_says_how(run, keys, kind, words):
    with pytest.raises(GuestFault) as caught:
        run(f"size = 4\nsample = {keys}")
    assert caught.value.kind == kind
    assert re.search(words, caught.value.report)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("call = 'u32[seed + ]'", "generate[1].call: expected a number or a name"),
        ("call = 'u32[vtable]'", "generate[1].call: the name 'vtable' is unknown"),
        ("sample = 'sam'\nsize = 1", "generate[1].sample: loops.dll does not export 'sam'"),
        ("call = 'add'\nuntil = 'call(0x10, x)'", "generate[1].until: 0x10 lies outside loops.dll"),
        ("call = 'add'\nrepeat = 'x / 2'", "generate[1].repeat: this is not a whole number"),
        ("call = 'add'\nrepeat = -1", "generate[1].repeat: it is -1"),
        ("call = 'add'\nargs = ['i']", "generate[1].args[1]: the name 'i' is unknown"),
        ("call = 'add'\nrepeat = 2\nargs = ['i']\nsave = 'i'", "args[1]: 'i' counts this step's"),
        ("sample = 'same'", "generate[1].size: this is missing"),
        ("sample = 'same'\nsize = 0", "generate[1].size: it asks for 0 × 0 samples"),
        ("sample = 'same'\nsize = [4]", "generate[1].size: give the side of a square"),
        ("sample = 'same'\nsize = 4\nargs = ['k']", "args[1]: the name 'k' is unknown"),
        ("sample = 'same'\nsize = 4\nuntil = 1", "the key 'until' is unknown here"),
        (
            "call = 'add'\nregisters = { esp = 1 }",
            "generate[1]: 'esp' is no register",
        ),
        ("call = 'add'\nregisters = { xmm0 = 'x / 2' }", "registers.xmm0: this is not a whole"),
        ("call = 'add'\nregisters = { eax = 'f64(1)' }", "generate[1]: eax holds 32 bits"),
        ("call = 'add'\nreturns = 'f64'\nreturns_in = 'eax'", "eax cannot hold a result of type"),
        (
            "call = 'add'\nconvention = 'thiscall'\nthis = 1\nregisters = { ecx = 2 }",
            "generate[1]: thiscall already passes an argument in ecx",
        ),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named_before_anything_runs(load, steps, message):
    with pytest.raises(ProfileError, match=re.escape(message)):
        load(steps)


@pytest.mark.parametrize(
    ("keys", "is_warned"),
    [
        ("registers = { xmm0 = 'i64(seed)' }", True),
        ("args = ['struct(1, i64(seed ^ 5))']", True),
        ("args = ['i64(i32(seed))']", False),
    ],
)
def test_a_widened_seed_is_noticed_wherever_it_stands(load, keys, is_warned):
    assert any("seed_bits" in each for each in load(f"call = 'add'\n{keys}").warnings) == is_warned


PREVIEW = "[preview]\nground = { at = 16, type = 'u8' }\n[[preview.generate]]\n"


@pytest.mark.parametrize("step", ['call = "adder"', 'sample = "adder"\nsize = 1'])
def test_a_preview_cannot_call_a_pointer_that_only_a_chunk_saves(load, step):
    with pytest.raises(ProfileError, match=r"preview\.generate\[1\].*does not export 'adder'"):
        load(f"value = \"address('add')\"\nsave = 'adder'\n{PREVIEW}{step}")


def test_a_previews_loops_do_not_move_the_chunks(load):
    """A guest can see where its caller lies, and a preview is no part of the world's key."""
    sample = 'sample = "same"\nsize = 1\nargs = ["i"]\n'
    places = []
    for more in ("", PREVIEW + "[[preview.generate]]\n".join([sample] * 20)):
        with Generator(load(sample + more), 9) as generator:
            loops = [each for each in generator.machine.regions if each.name == "sample loops"]
            places.append(loops[-1])
    assert places[0] == places[1]


@pytest.mark.parametrize(
    ("step", "advice"),
    [
        ("call = 20001000", "Did you mean 0x20001000?"),
        ('call = "2000100A"', "Did you mean 0x2000100a?"),
        ('call = "FUN_2000100a"', "Did you mean 0x2000100a?"),
        ('call = "add"\nargs = ["u32(x)"]', "the same 32 bits"),
        ('call = "add"\nargs = ["u64(seed)"]', "i64(...) passes"),
        ('call = "add"\nargs = ["float(x)"]', "Write f32(...)"),
        ('call = "add"\nuntil = "has_reached(9)"', "write call('has_reached', ...)"),
        ('call = "add"\nrepeat = 1.5', "repeat: this is not a whole number"),
        ('call = "add"\nthreads = "at-once"', "Move it to the top of the file"),
        ('call = "add"\n[options]\nfloor = 3', "options.floor: give one table, such as { default"),
        ('call = "add"\n[options]\nv = { default = "1.8", choices = { 1.8 = 1 } }', "needs quotes"),
    ],
    ids=range(11),
)
def test_a_newcomers_slip_gets_its_remedy(load, step, advice):
    with pytest.raises(ProfileError, match=re.escape(advice)):
        load(step)


def test_a_value_may_be_a_bare_float(run):
    assert run(f'value = 0.25\nsave = "share"{shown("share * x")}')[0] == 0.75
