"""Placing a PE image in guest memory, as the Windows loader does."""

import difflib
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.emulator import memory
from tgen.emulator.address_space import AddressSpace
from tgen.emulator.memory import ALLOCATION_STEP, DATA, PAGE, Region, Rights, round_up
from tgen.emulator.pe import BadBinaryError, Image, Import, Section
from tgen.emulator.system_pages import THREAD_DATA_POINTERS
from tgen.errors import InputError

_MOST_MODULES = PAGE // 2 // 4


@dataclass(frozen=True, repr=False)
class Module:
    """A loaded program or DLL."""

    image: Image
    base: int
    bindings: dict[Import, int]
    """The address that each import was bound to."""
    forwarded: dict[str | int, int] = field(default_factory=dict)
    """Likewise for each export that is another DLL's."""

    @property
    def name(self) -> str:
        return self.image.name

    @property
    def preferred_base(self) -> int:
        return self.image.preferred_base

    @property
    def size(self) -> int:
        return self.image.size

    @property
    def entry(self) -> int | None:
        return self.base + self.image.entry_offset if self.image.entry_offset else None

    @property
    def sections(self) -> tuple[Section, ...]:
        return self.image.sections

    @property
    def imports(self) -> tuple[Import, ...]:
        return self.image.imports

    @property
    def exports(self) -> dict[str | int, int]:
        """Addresses, by name and by ordinal."""
        return {symbol: self.base + offset for symbol, offset in self.image.exports.items()}

    def export(self, symbol: str | int) -> int:
        if symbol in self.image.exports:
            return self.base + self.image.exports[symbol]
        if symbol in self.forwarded:
            return self.forwarded[symbol]
        names = [name for name in self.image.exports if isinstance(name, str)]
        near = [name for name in names if str(symbol).lower() in name.lower()]
        near = difflib.get_close_matches(str(symbol), names, 1) or near
        remedy = f"Did you mean {near[0]!r}?" if near else "`tgen inspect` lists its exports."
        raise InputError(f"{self.name} does not export {symbol!r}. {remedy}")

    def address(self, at_preferred_base: int) -> int:
        """Where an address from a disassembler lies now."""
        address = at_preferred_base - self.preferred_base + self.base
        if address not in self:
            raise InputError(
                f"{at_preferred_base:#x} lies outside {self.name}, which spans "
                f"{self.preferred_base:#x} to {self.preferred_base + self.size:#x}. "
                "Give a virtual address at the preferred base, not a file offset."
            )
        return address

    def __contains__(self, address: int) -> bool:
        return 0 <= address - self.base < self.size

    def __repr__(self) -> str:
        return f"<Module {self.name} at {self.base:#x}>"


def map_images(
    space: AddressSpace,
    wanted: Sequence[tuple[Image, int | None]],
    first_index: int,
    reserved: Sequence[Region] = (),
) -> tuple[Module, ...]:
    """Map and relocate each image, at its base if it has one. Imports are not yet bound."""
    if first_index + len(wanted) > _MOST_MODULES:
        raise InputError(f"A machine holds at most {_MOST_MODULES} modules.")
    modules = tuple(_map_image(space, image, base, reserved) for image, base in wanted)
    # Last, so that it takes no image's place.
    for index, module in enumerate(modules, first_index):
        if module.image.thread_data_offset:
            _map_thread_data(space, module, index, reserved)
    return modules


def write_bindings(space: AddressSpace, module: Module) -> None:
    for each, address in module.bindings.items():
        space.write(module.base + each.offset, struct.pack("<I", address))


def _map_image(
    space: AddressSpace, image: Image, base: int | None, reserved: Sequence[Region]
) -> Module:
    base = _choose_base([*space.regions, *reserved], image, base)
    shift = base - image.preferred_base
    relocations = image.relocations() if shift else None
    module = Module(image, base, {})
    for region in _regions(module):
        space.map(region)
    space.write(base, image.headers)
    for section in image.sections:
        space.write(base + section.offset, bytes(section.content))
    if relocations is not None and len(relocations):
        _relocate(space, base, relocations, shift)
    if not image.is_dll:
        space.write(memory.PROCESS_BLOCK + 8, struct.pack("<I", base))
    return module


def _relocate(space: AddressSpace, base: int, offsets: NDArray[np.int64], shift: int) -> None:
    first = int(offsets.min())
    content = space.read(base + first, int(offsets.max()) + 4 - first)
    word_at_each_byte = np.ndarray(len(content) - 3, "<u4", content, strides=1)
    word_at_each_byte[offsets - first] += np.uint32(shift % (1 << 32))
    space.write(base + first, content.tobytes())


def _is_free(regions: Sequence[Region], start: int, size: int) -> bool:
    inside = start >= memory.LOWEST_ADDRESS and start + size <= memory.RESERVED_START
    return inside and not any(start < r.end and r.start < start + size for r in regions)


def _find_room(regions: Sequence[Region], size: int, name: str) -> int:
    after = [round_up(region.end + PAGE, ALLOCATION_STEP) for region in regions]
    for start in (memory.SPARE_START, *(a for a in after if a > memory.SPARE_START)):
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


def _regions(module: Module) -> Iterator[Region]:
    """Sections that share a page share their rights, since a page has only one set."""
    spans = [
        (range(each.offset // PAGE * PAGE, round_up(each.offset + each.size)), each)
        for each in module.sections
    ]

    def rights_and_name(stretch: tuple[int, int]) -> tuple[Rights, str]:
        rights, name = Rights.READ, module.name
        for span, section in spans:
            if stretch[0] in span:
                rights, name = rights | section.rights, f"{module.name} {section.name}"
        return rights, name

    edges = {0, module.size, *(edge for span, _ in spans for edge in (span.start, span.stop))}
    for (rights, name), run in groupby(pairwise(sorted(edges)), rights_and_name):
        starts, ends = zip(*run, strict=True)
        yield Region(module.base + starts[0], ends[-1] - starts[0], rights, name)


def _map_thread_data(
    space: AddressSpace, module: Module, index: int, reserved: Sequence[Region]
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
    except memory.BadAddressError as error:
        raise damaged from error
    size, name = round_up(len(template) + zeros + 1), f"{module.name} thread data"
    block = Region(_find_room([*space.regions, *reserved], size, name), size, DATA, name)
    space.map(block)
    space.write(block.start, template)
    # A program's code may take its own index to be 0, as it always is on Windows.
    for place in (index,) if module.image.is_dll else (index, 0):
        space.write(THREAD_DATA_POINTERS + 4 * place, struct.pack("<I", block.start))


def map_code(space: AddressSpace, code: bytes, name: str) -> int:
    """Give code that the host wrote a region of its own, where it moves nothing else."""
    size = round_up(len(code))
    top = min(region.start for region in space.regions if region.start >= memory.CODE_START)
    if top - size < memory.CODE_START:
        raise InputError(f"There is no room left for {name}.")
    space.map(Region(top - size, size, memory.CODE, name))
    space.write(top - size, code)
    return top - size
