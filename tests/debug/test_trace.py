import re

import pytest

from tests import outside
from tests.support import GUESTS
from tgen.emulator import GuestFault, Machine
from tgen.emulator.inspection.trace import trace as start_trace


@pytest.fixture
def machine():
    with Machine() as made:
        yield made


def traced(machine, path):
    module, lines = machine.load(path), []
    return module, start_trace(machine, lines.append), lines


def put(machine, data):
    address = machine.alloc(len(data) + 2)
    machine.write(address, data)
    return address


def test_runtime_and_host_calls_appear_in_order_up_to_the_fault(machine):
    module, flush, lines = traced(machine, GUESTS / "mishaps" / "mishaps.dll")
    machine.free(machine.alloc(8))  # the host's calls are not the guest's
    with pytest.raises(GuestFault) as caught:
        machine.call(module.export("generate"), 9, 0)
    flush()
    block = f"{caught.value.address:#x}"
    assert lines == [
        f"malloc(size=64) = {block}",
        "strcmp(a='hill', b='dale') = 1",
        "GetModuleHandleA(name=0x0) = 0x0",
        f"free(block={block})",
        f"free(block={block}) did not return",
    ]


@pytest.mark.parametrize(
    ("caller", "name", "line"),
    [
        ("map_double", "pow", "pow(a=1.5, b=2.0) = 2.25"),
        ("map_float", "powf", "powf(a=1.5, b=2.0) = 2.25"),
        ("map_sse_double", "__libm_sse2_pow", "__libm_sse2_pow(a=1.5, b=2.0) = 2.25"),
        ("map_sse_float", "__libm_sse2_powf", "__libm_sse2_powf(a=1.5, b=2.0) = 2.25"),
        ("map_x87_2", "_CIpow", "_CIpow(a=1.5, b=2.0) = 2.25"),
    ],
)
def test_floats_are_decoded_wherever_they_travel(machine, caller, name, line):
    module, _, lines = traced(machine, GUESTS / "crt" / "crt.dll")
    x, y = machine.push(1.5), machine.push(2.0)
    machine.call(module.export(caller), module.export(name), x, y, 1)
    assert lines == [line]


def test_a_longjmp_leaves_the_trace_in_step(machine):
    module, _, lines = traced(machine, GUESTS / "crt" / "crt.dll")
    machine.call(module.export("jump_back"), 7)
    machine.call(module.export("allocate_each"), machine.push(0), 1, 5)
    assert [re.sub(r"0x\w+", "_", line) for line in lines] == [
        "_setjmp3(buffer=_) = 0",
        "longjmp(buffer=_, value=7) did not return",
        "malloc(size=5) = _",
    ]


def test_a_real_library_gives_each_call_once_and_the_same_result(machine):
    module, _, lines = traced(machine, outside.zlib1())
    data, out, size = put(machine, b"hill" * 100), machine.alloc(100), machine.push(100)
    assert machine.call(module.export("compress"), out, size, data, 400) == 0
    taken = [line.split(" = ")[1] for line in lines if line.startswith("malloc(")]
    freed = [line[len("free(block=") : -1] for line in lines if line.startswith("free(")]
    assert len(taken) == 5  # deflate's state and its four buffers
    assert sorted(freed) == sorted(taken)
    assert sum(f"from={data:#x}, size=400)" in line for line in lines) == 1
