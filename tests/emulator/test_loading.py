import random
import struct
from contextlib import suppress

import pefile
import pytest

from tests.emulator.rig import LIBRARY, PROGRAM
from tgen import InputError, LimitError, limits
from tgen.emulator import BadAddressError, BadBinaryError, Machine, Protection, read_image


def test_a_program_imports_from_a_loaded_library(machine, engine):
    machine.load(LIBRARY)
    program = machine.load(PROGRAM)
    machine.restore(machine.snapshot(), engine=engine)
    assert machine.call(program.entry) == 1235


def test_a_library_is_relocated_when_its_base_is_taken(machine, engine):
    first, second = machine.load(LIBRARY), machine.load(LIBRARY.read_bytes())
    third = machine.load(LIBRARY, base=0x0500_0000)
    machine.restore(machine.snapshot(), engine=engine)
    assert first.base == first.preferred_base != second.base
    assert third.address(first.export("negate32")) == third.export("negate32")
    for module in (first, second, third):
        assert machine.call(module.export("through_pointer")) == 1234
        assert machine.call(module.export("next_count")) == 1
        assert machine.call(module.export("next_thread_count")) == 501


def test_a_program_without_relocations_is_not_moved(machine):
    with pytest.raises(InputError, match="no relocations"):
        machine.load(PROGRAM, base=0x0500_0000)
    machine.load(PROGRAM)
    with pytest.raises(InputError, match="no relocations"):
        machine.load(PROGRAM)


def test_a_file_that_was_edited_in_memory_loads(machine):
    module = machine.load(bytearray(LIBRARY.read_bytes()))
    assert machine.call(module.export("through_pointer")) == 1234


def test_sections_have_their_true_rights(machine):
    module = machine.load(LIBRARY)
    rights = {region.name: region.protection for region in machine.regions}
    assert rights["abi.dll .text"] == Protection.READ | Protection.EXECUTE
    assert rights["abi.dll .rdata"] == Protection.READ
    assert rights["abi.dll .data"] == Protection.READ | Protection.WRITE
    with pytest.raises(BadAddressError, match="read-only"):
        machine.write(module.export("negate32"), b"\xc3")


def test_exports_are_found_by_ordinal_and_near_misses_are_suggested(machine):
    module = machine.load(LIBRARY)
    for symbol in pefile.PE(LIBRARY).DIRECTORY_ENTRY_EXPORT.symbols:
        assert module.export(symbol.ordinal) == module.base + symbol.address
    with pytest.raises(InputError, match="Did you mean '_mix_stdcall@28'"):
        module.export("mix_stdcall")
    with pytest.raises(InputError, match="outside abi"):
        module.address(0x1000)


def test_initializers_run_only_when_asked_and_in_order(rig):
    guest = rig()
    start, end = map(guest.module.export, ("initializers_start", "initializers_end"))
    guest.machine.run_initializers(start, end, skip={guest.machine.read_u32(start + 4)})
    assert guest.call("initializer_order") == 0
    guest.machine.run_initializers(start, end)
    assert guest.call("initializer_order") == 12


@pytest.mark.parametrize(
    ("address", "size"), [(0, 1), (-4, 4), (2**32, 1), (0x2000_0000, -1), (0x2000_0000, 2**40)]
)
def test_reading_outside_the_guests_memory_is_refused(rig, address, size):
    with pytest.raises(BadAddressError):
        rig().machine.read(address, size)


@pytest.mark.parametrize("sizes", [{"heap_size": 2**31}, {"heap_size": 0}, {"stack_size": 2**30}])
def test_memory_sizes_have_limits(sizes):
    with pytest.raises(LimitError, match="out of range"):
        Machine(**sizes)


def changed(offset_from_pe_header, layout, *values):
    data = bytearray(LIBRARY.read_bytes())
    (header,) = struct.unpack_from("<I", data, 0x3C)
    struct.pack_into(layout, data, header + offset_from_pe_header, *values)
    return bytes(data)


@pytest.mark.parametrize(
    ("words", "make"),
    [
        ("not a PE file", lambda: b""),
        ("not a PE file", lambda: b"\x7fELF" + bytes(500)),
        ("DOS or 16-bit", lambda: changed(0, "2s", b"NE")),
        ("64-bit", lambda: changed(4, "<H", 0x8664)),
        ("64-bit", lambda: changed(24, "<H", 0x20B)),
        (r"\.NET", lambda: changed(24 + 96 + 14 * 8, "<II", 0x2000, 72)),
        ("absurd.*65535 sections", lambda: changed(6, "<H", 65535)),
        ("absurd.*limit is 512 MiB", lambda: changed(24 + 56, "<I", 0xFFFF_0000)),
        ("absurd.*outside the image", lambda: changed(24 + 224 + 8, "<I", 0x0FFF_0000)),
        ("cut short", lambda: LIBRARY.read_bytes()[:30]),
        ("cut short", lambda: LIBRARY.read_bytes()[:200]),
        ("cut short", lambda: LIBRARY.read_bytes()[:2000]),
        ("cut short", lambda: LIBRARY.read_bytes()[:-500]),
    ],
)
def test_a_file_that_cannot_run_is_refused_with_the_reason(words, make):
    with pytest.raises(BadBinaryError, match=words):
        read_image(make())


def test_a_huge_or_missing_file_is_refused_unread(tmp_path):
    with pytest.raises(BadBinaryError, match="no file"):
        read_image(tmp_path / "Setup.exe")
    with (tmp_path / "Setup.exe").open("wb") as file:
        file.truncate(limits.BINARY_BYTES + 1)
    with pytest.raises(BadBinaryError, match="too large"):
        read_image(tmp_path / "Setup.exe")


def test_damaged_files_load_or_are_refused_but_never_crash(machine):
    original, empty, rng = LIBRARY.read_bytes(), machine.snapshot(), random.Random(1)
    loaded = 0
    for _ in range(150):
        data = bytearray(original)
        for _ in range(rng.choice((1, 4, 30))):
            data[rng.randrange(rng.choice((700, len(data))))] = rng.randrange(256)
        machine.restore(empty)
        with suppress(InputError):
            machine.load(bytes(data), base=0x0500_0000)
            loaded += 1
    assert 0 < loaded < 150
