"""What a binary's header asks of memory, and VirtualProtect."""

import pytest

from tgen import limits
from tgen.emulator import FaultKind, GuestFault

pytestmark = pytest.mark.thorough  # they need MinGW

DATA, HEAP, STACK = range(3)
READ, UNPROTECT_AND_WRITE, WRITE, PROTECT_AND_WRITE, WRITE_VARIABLE, JIT, SPLIT, NO_ACCESS = range(
    8
)


def fault_of(cell, *place):
    with pytest.raises(GuestFault) as caught:
        cell(*place)
    return caught.value.kind


@pytest.mark.parametrize("place", [DATA, HEAP, STACK])
def test_data_runs_only_without_nx_compat(boot, folder, place):
    old = folder.build("old.exe", "runs_data.c", "-lmsvcrt", "-Wl,--disable-nxcompat", bare=True)
    cell = boot(old)
    assert [cell(7, place), cell(-7, place), cell(3, place)] == [1407, 4893, 603]
    new = folder.build("new.exe", "runs_data.c", "-lmsvcrt", bare=True)
    assert fault_of(boot(new), 7, place) == FaultKind.BAD_JUMP


def test_a_programs_stack_is_as_large_as_its_header_asks(boot, folder):
    def build(name, reserve):
        return folder.build(name, "deep_stack.c", "-lgcc", f"-Wl,--stack,{reserve}", bare=True)

    deep = build("deep.exe", 8 << 20)
    assert boot(deep)(7, 3) == 14
    assert fault_of(boot(deep, more="[memory]\nstack_mib = 2"), 7, 3) == FaultKind.STACK_OVERFLOW
    assert fault_of(boot(build("deep.dll", 8 << 20)), 7, 3) == FaultKind.STACK_OVERFLOW
    assert boot(build("vast.exe", 1 << 30)).generator.machine.stack.size == limits.STACK_BYTES
    assert boot(build("slim.exe", 1 << 16)).generator.machine.stack.size == 2 << 20


@pytest.fixture
def protects(folder):
    return folder.build("protects.dll", "protects.c", "-lkernel32", bare=True)


def test_rights_that_a_chunk_changes_last_for_that_chunk(boot, protects):
    cell = boot(protects)
    assert [cell(2, UNPROTECT_AND_WRITE), cell(0, READ)] == [207, 5]
    assert fault_of(cell, 2, WRITE) == FaultKind.BAD_WRITE
    assert fault_of(cell, 2, PROTECT_AND_WRITE) == FaultKind.BAD_WRITE
    assert [cell(2, WRITE_VARIABLE), cell(11, JIT), cell(12, JIT)] == [8, 11, 12]


def test_rights_that_the_boot_changes_are_in_the_snapshot(boot, protects, engine):
    cell = boot(protects, more=f'[[boot]]\ncall = "change"\nargs = [1, {UNPROTECT_AND_WRITE}]')
    assert [cell(2, WRITE), cell(3, WRITE), cell(0, READ)] == [8, 9, 6]
    assert cell.generator.machine.engine == engine


def test_what_virtual_protect_cannot_do_is_a_fault(boot, protects, monkeypatch):
    cell = boot(protects)
    assert fault_of(cell, 0, NO_ACCESS) == FaultKind.UNIMPLEMENTED_IMPORT
    monkeypatch.setattr(limits, "REGIONS", len(cell.generator.machine.regions) + 10)
    assert cell(5, SPLIT) == 4
    assert fault_of(cell, 6, SPLIT) == FaultKind.HOST_LIMIT
