"""Binaries that other people built: MinGW's zlib, and the start-up code of Visual C++."""

import random
import struct
import zlib
from pathlib import Path

import pytest

from tests import outside
from tests.support import need_module
from tgen.emulator import U32, GuestFault, Machine, shim

Z_OK, Z_DATA_ERROR, Z_BUF_ERROR = 0, -3, -5
PROCESS_ATTACH = 1

_chance = random.Random(0)
DATA = b"".join(
    _chance.choice([b"grass ", b"rock ", b"water ", bytes(300), _chance.randbytes(40)])
    for _ in range(2500)
)


class Zlib:
    def __init__(self, machine, base):
        self.machine = machine
        self.module = machine.load(outside.zlib1(), base=base)

    def __call__(self, name, *arguments):
        return self.machine.call(self.module.export(name), *arguments, returns="i32")

    def put(self, data):
        address = self.machine.alloc(len(data) + 1)
        self.machine.write(address, data)
        return address

    def convert(self, name, data, room, *more):
        out, size = self.machine.alloc(room), self.put(struct.pack("<I", room))
        status = self(name, out, size, self.put(data), len(data), *more)
        return status, self.machine.read(out, self.machine.read_u32(size))


@pytest.fixture(params=[None, 0x1230_0000], ids=["in place", "relocated"])
def z(request, engine):
    with Machine(heap_size=8 << 20) as machine:
        library = Zlib(machine, request.param)
        machine.restore(machine.snapshot(), engine=engine)
        yield library


def test_python_inflates_what_zlib1_compresses(z):
    for level in (1, 9):
        status, packed = z.convert("compress2", DATA, len(DATA), level)
        assert status == Z_OK and len(packed) < len(DATA) // 3
        assert zlib.decompress(packed) == DATA


def test_zlib1_inflates_what_python_compresses(z):
    packed = zlib.compress(DATA)
    assert z.convert("uncompress", packed, len(DATA)) == (Z_OK, DATA)
    assert z.convert("uncompress", packed, 1000) == (Z_BUF_ERROR, DATA[:1000])
    assert (
        z.convert("uncompress", packed[:-1] + bytes([packed[-1] ^ 1]), len(DATA))[0] == Z_DATA_ERROR
    )
    for name, checksum in [("crc32", zlib.crc32), ("adler32", zlib.adler32)]:
        assert z(name, 1, z.put(DATA), len(DATA)) % 2**32 == checksum(DATA, 1)


@pytest.mark.parametrize("fetch", [outside.zlib1, outside.libtcod])
def test_a_real_dlls_entry_point_runs(fetch, engine):
    with Machine() as machine:
        module = machine.load(fetch())
        machine.restore(machine.snapshot(), engine=engine)
        assert machine.call(module.entry, module.base, PROCESS_ATTACH, 0, convention="stdcall") == 1


def test_visual_cpps_own_try_blocks_hear_of_a_fault(engine):
    """Its DLL start-up has a __finally inside an __except, whose filter asks _seh_filter_dll."""
    verdicts = [0, 1]

    @shim("_seh_filter_dll")
    def verdict(machine, code: U32, pointers: U32) -> int:
        assert code == 0xC0000005, "_except_handler4_common"
        return verdicts[0]

    with Machine() as machine:
        machine.provide(verdict)
        module = machine.load(outside.libtcod())
        (slot,) = (each.offset for each in module.imports if each.symbol == "_initterm")
        machine.patch(module.base + slot, bytes(4))
        snapshot = machine.snapshot()

        def attach():
            machine.restore(snapshot, engine=engine)
            return machine.call(module.entry, module.base, PROCESS_ATTACH, 0, convention="stdcall")

        with pytest.raises(GuestFault, match=r"^Null call"):
            attach()
        del verdicts[0]
        assert attach() == 0


def test_a_statically_linked_visual_cpp_program_starts_and_prints(engine):
    """pip's launcher, from Visual C++ 2010, complains that no script is appended to it."""
    launcher = Path(need_module("pip").__file__).parent / "_vendor/distlib/t32.exe"
    with Machine() as machine:
        machine.add_file("t32.exe", launcher.read_bytes())
        program = machine.load(launcher)
        machine.restore(machine.snapshot(), engine=engine)
        with pytest.raises(GuestFault, match="ended its process with status 1"):
            machine.call(program.entry)
        assert machine.output.startswith(b"Fatal error in launcher: Unable to find an appended")
