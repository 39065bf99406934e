"""Which previews a profile can give, and reading one out of guest memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.emulator.faults import bad_result
from tgen.errors import InputError, LimitError, OutsideWorldError
from tgen.generator.layouts.arrays import read_array
from tgen.generator.layouts.computed import computed_layer
from tgen.generator.layouts.entities import field_values, position_units, positions
from tgen.generator.layouts.grid import heights_of
from tgen.generator.layouts.records import read_records
from tgen.generator.steps.runner import Runner, following
from tgen.profile.profile import Profile
from tgen.profile.schema.layout import Array, LayoutParts
from tgen.profile.schema.preview import CellTable, Colours, LandmarkTable, PreviewLayer, Voxels
from tgen.profile.schema.spec import PreviewEntry
from tgen.profile.shapes import axes_of
from tgen.terrain.entities import UNITS_PER_BLOCK
from tgen.terrain.height_blocks import blocks_by_height
from tgen.terrain.lattice import Lattice, blocks_of
from tgen.terrain.layers import NUMBER_TYPES, Layer
from tgen.terrain.palette import Palette, Role
from tgen.terrain.preview import Landmark, Preview


def entry_of(profile: Profile) -> PreviewEntry:
    if profile.preview is None:
        raise InputError(
            f"The profile {profile.name} has no preview. Use its chunks, or add a [preview] to it."
        )
    return profile.preview


def cell_pieces(profile: Profile, lattice: Lattice) -> Iterator[Lattice]:
    """What to ask the guest for, if the lattice is within the world and the limit."""
    entry = entry_of(profile)
    x0, y0, x1, y1 = world = blocks_of(profile.bounds, profile.chunk_size)
    if lattice.within(world) != lattice:
        raise OutsideWorldError(
            f"A preview from block ({lattice.x}, {lattice.y}) to {lattice.last} leaves the world "
            f"of {profile.name}. Keep to blocks with x from {x0} to {x1} and y from {y0} to {y1}."
        )
    if lattice.count > limits.PREVIEW_CELLS:
        raise LimitError(
            f"The preview would have {lattice.count:,} cells, and the limit is "
            f"{limits.PREVIEW_CELLS:,}. Use a longer step, or take it in parts."
        )
    return lattice.pieces(entry.piece_side)


def landmark_pieces(profile: Profile, blocks: Lattice) -> Iterator[Lattice]:
    """The same for landmarks. Blocks outside the world have none."""
    table = entry_of(profile).landmarks
    inside = blocks.within(blocks_of(profile.bounds, profile.chunk_size))
    if table is None or inside is None:
        return iter(())
    if (count := inside.count_pieces(table.reach)) > limits.LANDMARK_PIECES:
        raise LimitError(
            f"Finding those landmarks would take {count:,} squares of {table.reach:,} blocks a "
            f"side, and the limit is {limits.LANDMARK_PIECES:,}. Ask for a smaller area."
        )
    return inside.pieces(table.reach)


def read_preview(
    runner: Runner, entry: PreviewEntry, lattice: Lattice, layout: LayoutParts
) -> Preview:
    """After the entry's steps have run."""
    sea, top = layout.sea, None
    arrays = {key: _read_cells(runner, key, table, lattice) for key, table in entry.arrays()}
    layers = {
        name: Layer(arrays[f"preview.layers.{name}"], table.palette, table.range or Layer.range)
        for name, table in entry.layers.items()
    }
    if entry.voxels:
        ground, level, top = _surface(arrays["preview.voxels"], entry.voxels.bottom, layout.palette)
        level = level if sea is None else np.maximum(level, sea + 1)
    else:
        assert entry.ground
        ground = heights_of(arrays["preview.ground"], entry.ground.scale, entry.ground.offset)
        level = ground if sea is None else np.full_like(ground, sea + 1)
    if water := entry.water_level:
        level = heights_of(arrays["preview.water_level"], water.scale, water.offset)

    if isinstance(entry.colours, Colours):
        colours = arrays["preview.colours"][..., None].view(np.uint8)[..., 2::-1]
    elif entry.colours:
        colours = layers[entry.colours].cell_colours()
    elif top is not None:
        colours = layout.palette.coloured.colours(top)
    else:
        colours = blocks_by_height(ground, sea)[..., :3]
    return Preview(
        lattice=lattice,
        ground=ground,
        water_depth=np.maximum(level - ground, 0),
        colours=np.ascontiguousarray(colours),
        sea_level=sea,
        layers=layers,
    )


def _surface(
    voxels: NDArray[Any], bottom: int, palette: Palette
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[Any]]:
    """Of [z, y, x]: the z above the ground and that above the water, and the ground's top block."""
    columns = np.ascontiguousarray(np.moveaxis(voxels, 0, -1))
    *shape, height = columns.shape
    # A column is a few runs of one block, so only the top of each run is looked up.
    is_top = np.ones(columns.shape, np.bool_)
    np.not_equal(columns[..., :-1], columns[..., 1:], out=is_top[..., :-1])
    tops = np.flatnonzero(is_top)
    roles = palette.roles(columns.ravel()[tops])

    def above(role: Role) -> NDArray[np.int32]:
        cells, levels = np.divmod(tops[roles == role], height)
        found = np.zeros(columns.size // height, np.int32)
        np.maximum.at(found, cells, levels.astype(np.int32) + 1)
        return found.reshape(shape)

    ground = above(Role.GROUND)
    top = np.take_along_axis(columns, np.maximum(ground - 1, 0)[..., None], -1)[..., 0]
    return bottom + ground, bottom + above(Role.WATER), top


def read_landmarks(runner: Runner, table: LandmarkTable, blocks: Lattice) -> list[Landmark]:
    """Those that stand in `blocks`, and whose kind has a name."""
    landmarks, heights = [], ["z"] * ("z" in table.fields)
    with following("preview.landmarks"):
        records = read_records(runner, table)
        kinds, *levels = (field_values(runner, records, each) for each in ("kind", *heights))
        places = (each.tolist() for each in positions(runner, records))
        for kind, *place in zip(kinds, *places, *levels, strict=True):
            if name := table.names.get(str(kind)):
                x, y, *z = (position_units(each, table) // UNITS_PER_BLOCK for each in place)
                if 0 <= x - blocks.x < blocks.columns and 0 <= y - blocks.y < blocks.rows:
                    landmarks.append(Landmark(name, x, y, *z))
    return landmarks


def _read_cells(runner: Runner, key: str, table: CellTable, lattice: Lattice) -> NDArray[Any]:
    counts: tuple[int, ...] = lattice.columns, lattice.rows
    with following(key):
        if isinstance(table, Voxels):
            counts += (height := runner.signed_word(table.height),)
            if (
                not 0
                < height
                <= (most := min(limits.CHUNK_BLOCKS // lattice.count, limits.BLOCK_Z))
            ):
                raise InputError(f"height is {height:,}. Give 1 to {most:,}, or fewer tile_cells.")
        array = Array(key, table.at, table.type, counts, table.strides)
        if not (address := runner.word(table.at)):
            raise bad_result(f"the guest gave a null pointer for the preview ({key}.at).")
        axes = axes_of(array, runner.signed_word)
        if isinstance(table, PreviewLayer) and table.value:
            return computed_layer(runner, table, address, axes)
        return read_array(runner.machine, None, address, NUMBER_TYPES[table.type], axes).copy(
            "K" if isinstance(table, Voxels) else "C"
        )
