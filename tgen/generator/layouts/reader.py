"""Reading a finished chunk out of guest memory, by its layout."""

from collections.abc import Callable
from functools import partial

from tgen.generator.layouts.grid import read_grid
from tgen.generator.layouts.schema import GridLayout, ZoneLayout
from tgen.generator.layouts.strings import read_name_map
from tgen.generator.layouts.zone import read_zone
from tgen.generator.steps import Runner
from tgen.terrain.chunk import Chunk


def chunk_reader(
    layout: GridLayout | ZoneLayout, booted: Runner
) -> Callable[[int, int, int], Chunk]:
    """A function from (address, x, y) to the chunk there."""
    if isinstance(layout, GridLayout):
        return partial(read_grid, booted.machine, layout)
    creature_names, object_names = (
        read_name_map(booted.machine, booted.word(address)) if address else {}
        for address in (layout.creature_names, layout.object_names)
    )
    return partial(read_zone, booted.machine, creature_names, object_names)
