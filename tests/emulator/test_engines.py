"""The table of engines, and the address space that none of them owns."""

from typing import get_args

from tgen.emulator import EngineChoice, EngineName, EngineRequest, Protection, Region, choose_engine
from tgen.emulator.engines.table import ENGINES
from tgen.emulator.memory.address_space import AddressSpace


def test_every_name_has_a_row_and_may_be_requested():
    assert set(get_args(EngineName)) == set(ENGINES)
    assert set(get_args(EngineRequest)) == {"auto", *ENGINES}


def test_auto_takes_the_first_row_that_can_run_and_says_why_not_the_others(monkeypatch):
    *faster, last = ENGINES
    for name in faster:
        failing = ENGINES[name]._replace(self_test=lambda name=name: f"No {name}.")
        monkeypatch.setitem(ENGINES, name, failing)
    assert choose_engine() == EngineChoice(last, " ".join(f"No {name}." for name in faster))


def test_an_address_space_restores_bytes_and_regions_with_no_engine():
    space, first = AddressSpace(), Region(0x2_0000, 0x2000, Protection.READ, "first")
    space.map(first)
    space.write(0x2_0FFE, b"kept")
    image = space.capture()
    space.write(0x2_1000, b"lost")
    space.restore(image)
    assert space.read(0x2_0FFE, 6).tobytes() == b"kept\0\0"

    below = Region(0x1_0000, 0x1000, Protection.READ, "below")
    space.map(below)
    assert space.regions == (below, first)
    space.restore(image)
    assert (space.regions, space.read(0x2_0FFE, 6).tobytes()) == ((first,), b"kept\0\0")
