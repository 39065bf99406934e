"""Where a guest's addresses lie in the linear memory.

A 32-bit guest's lie as they are. A 64-bit guest's are sparse, so each area of neighbouring regions
is moved down, in whole windows of 16 MiB. A table has the distance for each window, and any other
address becomes `WILD`, where nothing is mapped.
"""

from collections.abc import Iterable
from typing import NamedTuple

from tgen import limits
from tgen.emulator.engines.protocol import EngineError
from tgen.emulator.memory.regions import LOWEST_ADDRESS, Region, round_up

WINDOW_BITS, ADDRESS_BITS = 24, 47
WINDOW = WILD = 1 << WINDOW_BITS
SMALL_INDEX = 1 << 22
"""Code may add a smaller index, scaled, and a displacement below `LOWEST_ADDRESS` to a linear
address. Each area has unmapped margins, so that the sum is right or faults."""
MARGIN = 8 * SMALL_INDEX + 2 * LOWEST_ADDRESS


class Area(NamedTuple):
    start: int
    end: int
    linear: int


class Layout(NamedTuple):
    bits: int = 32
    """Of the guest's addresses."""
    linear_bits: int = 32
    """64 only for a guest that does not fit in 4 GiB, since wasmtime then checks each access."""
    areas: tuple[Area, ...] = ()

    @property
    def size(self) -> int:
        return 1 << 32 if self.linear_bits == 32 else limits.WASM_ADDRESS_BYTES

    @property
    def kind(self) -> "Layout":
        """What the types of translated code depend on."""
        return Layout(self.bits, self.linear_bits)

    def linear(self, address: int) -> int:
        if self.bits == 32:
            return address % (1 << 32)
        for start, end, linear in self.areas:
            if start <= address < end:
                return address - start + linear
        return WILD


def layout_of(regions: Iterable[Region], bits: int) -> Layout:
    if bits == 32:
        return Layout()
    areas: list[Area] = []
    size = 2 * WILD
    for region in regions:
        if region.end > 1 << ADDRESS_BITS:
            raise EngineError(f"The wasm engine cannot map {region.start:#x}, a kernel's address.")
        start = max(region.start - MARGIN, 0) // WINDOW * WINDOW
        end = min(round_up(region.end + LOWEST_ADDRESS, WINDOW), 1 << ADDRESS_BITS)
        if areas and start <= areas[-1].end:
            areas[-1] = areas[-1]._replace(end=end)
        else:  # the first may lack its lower margin
            areas.append(Area(start, end, size if start else size + 3 * WINDOW))
        size = areas[-1].linear + end - areas[-1].start
    for linear_bits in (32, 64):
        if size + MARGIN <= (layout := Layout(64, linear_bits, tuple(areas))).size:
            return layout
    raise EngineError(
        f"The guest's memory is spread over {size >> 30} GiB, and the wasm engine has room for "
        f"{layout.size >> 30}. Use --engine native or --engine unicorn."
    )
