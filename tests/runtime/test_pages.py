"""VirtualAlloc and its kin. tests/guests/programs/pages.c compares them with Wine."""

import random

import pytest

from tests.support import GUESTS
from tgen.emulator import BadAddressError, FaultKind, Machine
from tgen.emulator.memory.page_map import PageMap

COMMIT, RESERVE, DECOMMIT, RELEASE, FREE = 0x1000, 0x2000, 0x4000, 0x8000, 0x1_0000
READ_ONLY, READ_WRITE, EVERYTHING = 2, 4, 0x40
PAGE, STEP, MIB = 0x1000, 0x1_0000, 1 << 20


def allocate(crt, address, size, kind=RESERVE | COMMIT, protection=READ_WRITE):
    return crt("VirtualAlloc", address, size, kind, protection)


def state(crt, address):
    facts = crt.put(bytes(28))
    assert crt("VirtualQuery", address, facts, 28) == 28
    return crt.word(facts + 16)


def test_an_arena_grows_in_place_and_malloc_keeps_off_it(crt, engine):
    first = allocate(crt, 0, STEP)
    assert allocate(crt, first + STEP, STEP) == first + STEP
    crt("memset", first, 40, 2 * STEP)
    block = crt("memset", crt("malloc", 4 * STEP), 7, 4 * STEP)
    assert crt.read(first, 2 * STEP) == bytes([40]) * 2 * STEP
    assert allocate(crt, block + STEP, STEP) == 0
    assert crt.machine.engine == engine


@pytest.mark.parametrize("size", [0, STEP])
def test_decommitted_pages_come_back_as_zeros(crt, size):
    arena = crt("memset", allocate(crt, 0, STEP), 7, STEP)
    assert crt("VirtualFree", arena, size, DECOMMIT) == 1
    assert state(crt, arena) == RESERVE
    with pytest.raises(BadAddressError, match="reserved, but not committed"):
        crt.read(arena, 1)
    assert allocate(crt, arena, STEP, COMMIT) == arena
    assert crt.read(arena, STEP) == bytes(STEP)


@pytest.mark.parametrize("address", [0, 0x5000_0000])
def test_a_restore_undoes_every_call(crt, engine, address):
    kept = crt("memset", allocate(crt, 0, STEP), 5, STEP)
    snapshot, seen = crt.machine.snapshot(), []
    for _ in range(2):
        crt.machine.restore(snapshot, engine=engine)
        assert crt.read(kept, STEP) == bytes([5]) * STEP
        seen.append(more := allocate(crt, address, STEP))
        assert crt.read(more, STEP) == bytes(STEP)
        crt("memset", more, 9, STEP)
        assert crt("VirtualFree", kept, 0, RELEASE) == 1
        assert (state(crt, kept), state(crt, more)) == (FREE, COMMIT)
    assert seen == [address or kept + STEP] * 2


def test_a_vast_reservation_costs_what_it_commits(crt):
    arena = allocate(crt, 0, 1024 * MIB, RESERVE)
    assert crt.fault("memset", arena, 1, 1).kind == FaultKind.BAD_WRITE
    crt.machine.restore(crt.snapshot)
    assert allocate(crt, 0, 1024 * MIB, RESERVE) == arena
    far = allocate(crt, arena + 1000 * MIB, 10 * MIB, COMMIT)
    assert crt.read(crt("memset", far, 3, 4), 5) == b"\3\3\3\3\0"
    assert crt.fault("VirtualAlloc", arena, 7 * MIB, COMMIT, 4).kind == FaultKind.HEAP_EXHAUSTED
    assert crt("VirtualFree", far, 2 * MIB, DECOMMIT) == 1
    assert allocate(crt, arena, 7 * MIB, COMMIT) == arena


def test_committed_pages_have_the_rights_that_were_asked_for(crt):
    code = allocate(crt, 0, PAGE, protection=EVERYTHING)
    crt.write(code, b"\xb8\x28\0\0\0\xc3")  # mov eax, 40; ret
    assert crt.machine.call(code) == 40
    assert crt("VirtualProtect", code, 1, READ_ONLY, old := crt.put_words(0)) == 1
    assert crt.word(old) == EVERYTHING
    assert crt("VirtualFree", code, 0, RELEASE) == 1
    assert allocate(crt, 0, PAGE) == code == crt("memset", code, 1, 1)
    constant = allocate(crt, 0, PAGE, protection=READ_ONLY)
    assert crt.fault("memset", constant, 1, 1).kind == FaultKind.BAD_WRITE


def test_no_image_is_loaded_on_a_reservation():
    with Machine() as machine:
        base = machine.load(GUESTS / "loops" / "loops.dll").base
    with Machine() as machine:
        guest = machine.load(GUESTS / "crt" / "crt.dll", base=0x6000_0000)
        arguments = base, STEP, RESERVE, READ_WRITE
        assert machine.call(guest.export("VirtualAlloc"), *arguments, convention="stdcall") == base
        assert machine.load(GUESTS / "crt" / "crt.dll").base != base


@pytest.mark.parametrize("origin", [0, 1 << 63])
def test_the_map_agrees_with_a_table_of_every_page(origin):
    chance, pages, table = random.Random(22), PageMap(), {}
    everywhere = range(origin, origin + 40)
    for _ in range(400):
        start = chance.choice(everywhere)
        end = min(start + chance.randrange(9), everywhere.stop)
        action = chance.choice(["reserve", "commit", "commit", "decommit", "release"])
        protection = {"reserve": 7, "commit": chance.choice([0, 3])}.get(action)
        pages = getattr(pages, action)(start, end, *[protection][: protection is not None])
        for page in range(start, end):
            if action == "reserve":
                table[page] = start, 7, None
            elif action == "release":
                table.pop(page, None)
            elif page in table:
                table[page] = *table[page][:2], protection
        assert {page: pages.at(page)[2:] for page in everywhere if pages.at(page)} == table
        free = [page for gap in pages.free(origin, everywhere.stop) for page in range(*gap)]
        assert free == [page for page in everywhere if page not in table]
        assert len(pages.spans) == sum(table[page] != table.get(page - 1) for page in table)
