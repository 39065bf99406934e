"""Placing a PE image in guest memory, as the Windows loader does."""

import struct
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.emulator.images.pe import BadBinaryError, Image, Import
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.regions import (
    DATA,
    LOWEST_ADDRESS,
    PAGE,
    BadAddressError,
    Protection,
    Region,
    round_up,
)
from tgen.emulator.modules import Module
from tgen.emulator.windows.addresses import (
    ALLOCATION_STEP,
    PROCESS_BLOCK,
    RESERVED_START,
    SPARE_START,
)
from tgen.emulator.windows.system_pages import THREAD_DATA_POINTERS
from tgen.errors import InputError

_MOST_MODULES = PAGE // 2 // 4


class PeModule(Module):
    """A loaded program or DLL."""

    def __init__(self, image: Image, base: int) -> None:
        super().__init__(image.name, base, image.size, image.preferred_base)
        self.image, self.sections, self.imports = image, image.sections, image.imports
        self.entry = base + image.entry_offset if image.entry_offset else None
        at = int.from_bytes(image.headers[0x3C:0x40], "little") + 8
        self.linked_at = int.from_bytes(image.headers[at : at + 4], "little")
        self.bindings: dict[Import, int] = {}
        """The address that each import was bound to."""
        self.forwarded: dict[str | int, int] = dict.fromkeys(image.forwards, 0)
        """Likewise for each export that is another DLL's."""

    @cached_property
    def exports(self) -> dict[str | int, int]:
        return {symbol: self.base + offset for symbol, offset in self.image.exports.items()}

    @property
    def import_slots(self) -> dict[int, str]:
        return {self.base + each.offset: str(each) for each in self.imports}

    def has_export(self, symbol: str | int) -> bool:
        return symbol in self.exports or symbol in self.forwarded

    def symbols_named(self, name: str) -> list[int]:
        return [] if (offset := self.image.symbol(name)) is None else [self.base + offset]

    def export(self, symbol: str | int) -> int:
        return self.forwarded[symbol] if symbol in self.forwarded else super().export(symbol)


def map_images(
    space: AddressSpace,
    wanted: Sequence[tuple[Image, int | None]],
    first_index: int,
    reserved: Sequence[Region] = (),
) -> tuple[PeModule, ...]:
    """Map and relocate each image, at its base if it has one. Imports are not yet bound."""
    if first_index + len(wanted) > _MOST_MODULES:
        raise InputError(f"A machine holds at most {_MOST_MODULES} modules.")
    modules = tuple(_map_image(space, image, base, reserved) for image, base in wanted)
    # Last, so that it takes no image's place.
    for index, module in enumerate(modules, first_index):
        if module.image.thread_data_offset:
            _map_thread_data(space, module, index, reserved)
    return modules


def write_bindings(space: AddressSpace, module: PeModule) -> None:
    for each, address in module.bindings.items():
        space.write(module.base + each.offset, struct.pack("<I", address))


def _map_image(
    space: AddressSpace, image: Image, base: int | None, reserved: Sequence[Region]
) -> PeModule:
    base = _choose_base([*space.regions, *reserved], image, base)
    shift = base - image.preferred_base
    relocations = image.relocations() if shift else None
    module = PeModule(image, base)
    for region in _regions(module):
        space.map(region)
    space.write(base, image.headers)
    for section in image.sections:
        space.write(base + section.offset, bytes(section.content))
    if relocations is not None and len(relocations):
        _relocate(space, base, relocations, shift)
    if not image.is_dll:
        space.write(PROCESS_BLOCK + 8, struct.pack("<I", base))
    return module


def _relocate(space: AddressSpace, base: int, offsets: NDArray[np.int64], shift: int) -> None:
    first = int(offsets.min())
    content = space.read(base + first, int(offsets.max()) + 4 - first)
    word_at_each_byte = np.ndarray(len(content) - 3, "<u4", content, strides=1)
    word_at_each_byte[offsets - first] += np.uint32(shift % (1 << 32))
    space.write(base + first, content.tobytes())


def _is_free(regions: Sequence[Region], start: int, size: int) -> bool:
    inside = start >= LOWEST_ADDRESS and start + size <= RESERVED_START
    return inside and not any(start < r.end and r.start < start + size for r in regions)


def _find_room(regions: Sequence[Region], size: int, name: str) -> int:
    after = [round_up(region.end + PAGE, ALLOCATION_STEP) for region in regions]
    for start in (SPARE_START, *(a for a in after if a > SPARE_START)):
        if _is_free(regions, start, size):
            return start
    raise InputError(f"There is no room left for {name}. Give the machine a smaller heap.")


def _choose_base(regions: Sequence[Region], image: Image, wanted: int | None) -> int:
    base = image.preferred_base if wanted is None else wanted
    if base % PAGE or not _is_free(regions, base, image.size):
        if wanted is not None or not image.relocatable:
            remedy = "It has no relocations." if wanted is None else "Choose another base."
            raise InputError(
                f"Cannot load {image.name} at {base:#x}: that is not free, page-aligned memory. "
                + remedy
            )
        return _find_room(regions, image.size, image.name)
    if base != image.preferred_base and not image.relocatable:
        raise InputError(f"{image.name} has no relocations. Load it at its preferred base.")
    return base


def _regions(module: PeModule) -> Iterator[Region]:
    """Sections that share a page share their protection, since a page has only one set."""
    spans = [
        (range(each.offset // PAGE * PAGE, round_up(each.offset + each.size)), each)
        for each in module.sections
    ]

    def protection_and_name(stretch: tuple[int, int]) -> tuple[Protection, str]:
        protection, name = Protection.READ, module.name
        for span, section in spans:
            if stretch[0] in span:
                protection, name = protection | section.protection, f"{module.name} {section.name}"
        return protection, name

    edges = {0, module.size, *(edge for span, _ in spans for edge in (span.start, span.stop))}
    for (protection, name), run in groupby(pairwise(sorted(edges)), protection_and_name):
        starts, ends = zip(*run, strict=True)
        yield Region(module.base + starts[0], ends[-1] - starts[0], protection, name)


def _map_thread_data(
    space: AddressSpace, module: PeModule, index: int, reserved: Sequence[Region]
) -> None:
    """`__declspec(thread)` variables, which Visual C++ 2015 and later use for local statics."""
    directory = module.base + module.image.thread_data_offset
    damaged = BadBinaryError(f"{module.name} is damaged: its thread-local data cannot be read.")
    try:
        start, end, slot, zeros = struct.unpack("<III4xI", space.read(directory, 20).tobytes())
        if slot not in module or end - start + zeros > limits.STACK_BYTES:
            raise damaged
        template = space.read(start, end - start).tobytes()
        space.write(slot, struct.pack("<I", index))
    except BadAddressError as error:
        raise damaged from error
    size, name = round_up(len(template) + zeros + 1), f"{module.name} thread data"
    block = Region(_find_room([*space.regions, *reserved], size, name), size, DATA, name)
    space.map(block)
    space.write(block.start, template)
    # A program's code may take its own index to be 0, as it always is on Windows.
    for place in (index,) if module.image.is_dll else (index, 0):
        space.write(THREAD_DATA_POINTERS + 4 * place, struct.pack("<I", block.start))
