"""Reading a finished chunk out of guest memory, by its layout."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import NDArray

from tgen.cubeworld.schema import ZoneLayout
from tgen.cubeworld.zone import ZoneReader
from tgen.emulator import FaultKind, GuestFault, Module, Snapshot
from tgen.emulator.faults import bad_result
from tgen.emulator.helper_image import add_helper
from tgen.files import bundled
from tgen.generator.layouts import callbacks
from tgen.generator.layouts.arrays import check_array, cut_array, read_array
from tgen.generator.layouts.computed import computed_layer
from tgen.generator.layouts.entities import Groups
from tgen.generator.layouts.grid import grid_chunk
from tgen.generator.layouts.sections import stacked
from tgen.generator.layouts.tiles import read_level
from tgen.generator.steps.runner import Runner, following
from tgen.profile.expressions.tree import Expression
from tgen.profile.schema.bounds import needs_boot
from tgen.profile.schema.layout import Array, BaseLayout, GridLayout, VoxelLayout
from tgen.profile.schema.layout_tables import LayerTable
from tgen.profile.schema.level import TileLayout
from tgen.profile.schema.spec import Spec
from tgen.profile.shapes import Axis, axes_of
from tgen.terrain.chunk import Chunk
from tgen.terrain.entities import Entity
from tgen.terrain.layers import NUMBER_TYPES, Layer
from tgen.terrain.rings import Bounds
from tgen.terrain.voxel_chunk import VoxelChunk

log = logging.getLogger(__name__)

BoxSize = tuple[Bounds, int]
"""Its chunks and its height."""


class LayoutReader:
    """Make it before the boot and call `booted` after; for each chunk, `expect` and `read`."""

    def __init__(self, spec: Spec, runner: Runner) -> None:
        self.address: int | None = None
        """Where the last chunk was found; None after a fault before that."""
        self._layout, self._runner, self._machine = spec.layout, runner, runner.machine
        self._spec, self._is_finite = spec, not spec.generate
        expressions = [each for _, each in spec.layout.chunk_expressions()]
        expressions += [each for _, each, *_ in spec.layout.record_formulas()]
        self._is_as_booted = self._is_finite and not any(map(_has_effects, expressions))
        self._categories = {name: layer.palette for name, layer in spec.layout.layers.items()}
        self._helper: Module | None = None
        self._export: callbacks.Exports
        self._box: callbacks.Box | None = None
        is_strided = any(any(stride for _, stride in each.strides) for each in spec.layout.arrays())
        if spec.dump and spec.layout.callbacks:
            file = "layouts.dll" if runner.abi.architecture.bits == 32 else "layouts64.dll"
            self._export = add_helper(self._machine, bundled("layouts", file)).__getitem__
        elif spec.binary and (is_strided or spec.layout.callbacks):
            self._helper = runner.loader.load(bundled("layouts", "layouts.dll"))
            self._export = self._helper.export
        for name, callback in spec.layout.callbacks.items():
            with following(f"layout.{name}"):
                runner.names[name] = callbacks.install(
                    self._machine, self._export, name, callback, runner.locate
                )
        if isinstance(spec.layout, ZoneLayout):
            self._zones = ZoneReader(spec.layout, self._machine)
        self.box_needs_boot = False
        """Whether the boot both fills the box and decides its size. See `box_size`."""
        if self._is_finite and isinstance(spec.layout, VoxelLayout) and spec.layout.set_block:
            height = spec.layout.height
            self.box_needs_boot = spec.bounds_need_boot or needs_boot(height, spec.options)
            if not self.box_needs_boot:
                self.make_box(self.box_size())

    def box_size(self) -> BoxSize:
        """As the guest's state gives it. A boot with no box drops its blocks, and can tell this."""
        assert isinstance(self._layout, VoxelLayout)
        with following("world.bounds"):
            bounds = self._spec.world.bounds_in(self._runner) if self._is_finite else (0, 0, 0, 0)
        return bounds, self._with_height(self._layout).levels

    def make_box(self, size: BoxSize) -> None:
        assert isinstance(self._layout, VoxelLayout)
        bounds, height = size
        with following("layout.set_block"):
            layout = self._layout.with_height(height)
            layout.check_box(bounds, self._spec.memory.heap_mib)
            self._box = callbacks.Box(self._machine, self._export, layout, bounds)

    def booted(self) -> None:
        if not self._is_finite and isinstance(self._layout, VoxelLayout) and self._layout.set_block:
            self.make_box(self.box_size())
        if isinstance(self._layout, ZoneLayout):
            with following("layout"):
                self._zones.booted(self._runner)

    def expect(self, x: int, y: int) -> None:
        self.address = None
        if self._box and not self._is_finite:
            self._box.move_to(x, y)

    def read(self, x: int, y: int, booted: Snapshot) -> Chunk:
        self._booted = booted
        layout = self._layout
        chunk: Chunk
        if isinstance(layout, TileLayout):
            chunk, groups = read_level(self._runner, layout, self._cells)
        else:
            layers = {name: self._layer(layout, name) for name in layout.layers}
            with following("layout"):
                chunk = self._terrain(layout, x, y, layers)
            corners = {"world": (0, 0), "chunk": (x * layout.size, y * layout.size)}
            groups = Groups(self._runner, layout.entities, corners)
        entities = [e for name in layout.entities for e in self._entities(groups, name, chunk)]
        return replace(chunk, entities=tuple(entities)) if entities else chunk

    def _with_height(self, layout: VoxelLayout) -> VoxelLayout:
        if isinstance(layout.height, int):
            return layout
        with following("layout.height"):
            return layout.with_height(self._runner.signed_word(layout.height))

    def _terrain(
        self,
        layout: GridLayout | VoxelLayout | ZoneLayout,
        x: int,
        y: int,
        layers: dict[str, Layer],
    ) -> Chunk:
        if isinstance(layout, VoxelLayout):
            return VoxelChunk(
                x=x,
                y=y,
                voxels=self._voxels(layout, x, y),
                floor=layout.bottom,
                palette=layout.palette,
                sea_level=layout.sea,
                layers=layers,
            )
        self.address = _pointer(self._runner, "layout", layout.at)
        if isinstance(layout, GridLayout):
            return grid_chunk(layout, self._array(layout.array, self.address), layers, x, y)
        return self._zones.read(self.address, x, y, layers)

    def _voxels(self, layout: VoxelLayout, x: int, y: int) -> NDArray[Any]:
        layout = layout if self._box else self._with_height(layout)
        if (array := layout.array) and layout.sections:
            return stacked(
                layout, self._runner.signed_word(layout.sections), partial(self._section, array)
            )
        if array:
            self.address = _pointer(self._runner, array.key, array.at)
            return self._array(array, self.address)
        assert self._box
        self.address = self._box.address_of(x, y)
        return self._elements(self.address, layout.type, self._box.axes)

    def _section(self, array: Array, number: int) -> NDArray[Any] | None:
        self._runner.names = self._runner.names | {"k": number}
        address = self._runner.word(array.at)
        self.address = self.address or address or None
        return self._array(array, address) if address else None

    def _layer(self, layout: BaseLayout, name: str) -> Layer:
        array, table = layout.layer_array(name), layout.layers[name]
        with following(array.key):
            values = self._cells(self._runner, array, table)
        return Layer(values.copy(), self._categories[name], table.range or Layer.range)

    def _cells(self, scope: Runner, array: Array, table: LayerTable) -> NDArray[Any]:
        address, axes = _pointer(scope, array.key, array.at), axes_of(array, scope.signed_word)
        if array.key == "layout":
            self.address = address
        if table.value:
            return computed_layer(scope, table, address, axes)
        return self._elements(address, array.type, axes)

    def _entities(self, groups: Groups, name: str, chunk: Chunk) -> list[Entity]:
        key, table = f"layout.entities.{name}", self._layout.entities[name]
        is_cut_up = self._is_finite and not isinstance(self._layout, TileLayout)
        clip = is_cut_up if table.clip is None else table.clip
        try:
            with following(key):
                return groups.entities(name, chunk, clip=clip)
        except GuestFault as fault:
            if not table.optional or fault.kind != FaultKind.BAD_RESULT:
                raise
            if key not in self._runner.warnings:
                self._runner.warnings[key] = f"The {name} are left out. {fault}"
                log.warning(self._runner.warnings[key])
            return []

    def _array(self, array: Array, address: int) -> NDArray[Any]:
        axes = axes_of(array, self._runner.signed_word)
        return self._elements(address, array.type, axes)

    def _elements(self, address: int, type_name: str, axes: list[Axis]) -> NDArray[Any]:
        dtype = NUMBER_TYPES[type_name]
        cut = cut_array(self._booted, address, dtype, axes) if self._is_as_booted else None
        if cut is None:
            return read_array(self._machine, self._helper, address, dtype, axes)
        check_array(self._machine, address, dtype.itemsize, axes)
        return cut


def _pointer(runner: Runner, key: str, at: Expression) -> int:
    if not (address := runner.word(at)):
        what = "chunk" if key == "layout" else "layer"
        raise bad_result(f"the guest gave a null pointer for the {what} ({key}.at).")
    return address


def _has_effects(expression: Expression) -> bool:
    changes_memory = expression.kind in ("call", "alloc", "text", "wide_text", "struct")
    return changes_memory or any(map(_has_effects, expression.operands))
