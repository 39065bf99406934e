"""The keys of a profile's `[layout]`. docs/layouts.md explains them."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, Self

from pydantic import Field, PlainSerializer, PlainValidator, WrapValidator, model_validator

from tgen import limits
from tgen.cubeworld.groups import FIXED_GROUPS
from tgen.errors import InputError
from tgen.profile.expressions.tree import Expression, suggest
from tgen.profile.schema.bounds import number_or_formula, written
from tgen.profile.schema.entities import EntityTable
from tgen.profile.schema.fields import Formula, Int, Real, Table
from tgen.profile.schema.layout_tables import (
    Block,
    BoxStrides,
    ById,
    Getter,
    Keyed,
    LayerTable,
    Look,
    Name,
    RecordFormulas,
    Setter,
    Strides,
    by_name,
    check_ids,
    named,
    palette_of,
)
from tgen.terrain.areas import Rect
from tgen.terrain.blocks import CLASSIC, SEA_LEVEL
from tgen.terrain.description import IdType
from tgen.terrain.layers import BUILT_IN_LAYERS, NUMBER_TYPES
from tgen.terrain.palette import Palette
from tgen.terrain.rings import Bounds


def _sea_level(value: object) -> int | str:
    if value == "none":
        return "none"
    if type(value) is int and abs(value) < limits.BLOCK_Z:
        return value
    raise ValueError(
        f'give z of the highest water, a whole number up to ±{limits.BLOCK_Z - 1:,}, or "none".'
    )


SeaLevel = Annotated[int | str, PlainValidator(_sea_level)]
Side = Annotated[Int, Field(ge=1, le=limits.CHUNK_SIDE)]
if TYPE_CHECKING:
    Height = int | Expression
else:
    Height = Annotated[
        Annotated[Int, Field(ge=1, le=limits.BLOCK_Z)],
        WrapValidator(number_or_formula),
        PlainSerializer(written),
    ]


class Array(NamedTuple):
    """Numbers in guest memory, as the table at `key` declares them."""

    key: str
    at: Formula
    type: str
    counts: tuple[int, ...]
    """Along x, y and perhaps z."""
    strides: Strides

    @property
    def itemsize(self) -> int:
        return NUMBER_TYPES[self.type].itemsize


class LayoutParts(Table):
    """What every kind of layout has."""

    layers: Annotated[dict[str, LayerTable], by_name(*BUILT_IN_LAYERS)] = Field(
        {}, max_length=limits.CHUNK_LAYERS
    )
    entities: Annotated[dict[str, EntityTable], by_name(*FIXED_GROUPS)] = Field(
        {}, max_length=limits.ENTITY_GROUPS
    )

    @property
    def sea(self) -> int | None:
        return None

    @property
    def palette(self) -> Palette:
        return CLASSIC

    @property
    def callbacks(self) -> dict[str, Getter]:
        """By the name that expressions know each one's address by."""
        return {}

    @property
    def counters(self) -> tuple[str, ...]:
        """The names that `at` knows beside the steps'."""
        return ()

    @property
    def entity_groups(self) -> list[str]:
        return [*self.entities]

    def arrays(self) -> Iterator[Array]:
        """Those whose shape is known before anything runs."""
        yield from ()

    def boot_expressions(self) -> Keyed:
        """Those worked out once, after the boot, each with its key."""
        yield from ()

    def chunk_expressions(self) -> Keyed:
        """Those worked out for every chunk, each with its key."""
        for array in self.arrays():
            yield f"{array.key}.at", array.at
            yield from array.strides.expressions(f"{array.key}.strides")
        for name, group in self.entities.items():
            yield from group.expressions(f"layout.entities.{name}")

    def record_formulas(self) -> RecordFormulas:
        for name, layer in self.layers.items():
            yield from layer.record_formulas(f"layout.layers.{name}")
        for name, group in self.entities.items():
            parent = self.entities[group.within] if group.within else None
            yield from group.record_formulas(f"layout.entities.{name}", parent)

    def check_parent(self, key: str, group: str) -> None:
        if group not in self.entities or self.entities[group].tiles:
            names = [name for name, each in self.entities.items() if not each.tiles]
            raise ValueError(f"{key}.within names no group of records. {suggest(group, names)}")

    @model_validator(mode="after")
    def _parents_exist(self) -> Self:
        for name in self.entities:
            line = [name]
            while parent := self.entities[line[-1]].within:
                self.check_parent(f"entities.{line[-1]}", parent)
                if parent in line:
                    raise ValueError(f"entities.{parent} would be within itself. Mend within.")
                line.append(parent)
        return self


class BaseLayout(LayoutParts):
    """Of terrain: square chunks of columns."""

    size: Side
    sea_level: SeaLevel = SEA_LEVEL

    @property
    def sea(self) -> int | None:
        return self.sea_level if isinstance(self.sea_level, int) else None

    def layer_array(self, name: str) -> Array:
        layer = self.layers[name]
        cells = (self.size // layer.step,) * 2
        return Array(f"layout.layers.{name}", layer.at, layer.type, cells, layer.strides)

    def arrays(self) -> Iterator[Array]:
        return map(self.layer_array, self.layers)

    @model_validator(mode="after")
    def _has_records(self) -> Self:
        for name in (name for name, group in self.entities.items() if group.tiles):
            raise ValueError(f'entities.{name}.tiles goes with kind = "tiles". Give records.')
        return self

    @model_validator(mode="after")
    def _layers_fit(self) -> Self:
        for name, layer in self.layers.items():
            if self.size % layer.step:
                raise ValueError(
                    f"layers.{name}.step is {layer.step}, which does not divide the size of "
                    f"{self.size}. A step is the columns along the side of one cell."
                )
        return self


class GridLayout(BaseLayout):
    kind: Literal["grid"]
    at: Formula
    type: Literal["u8", "i16", "u16", "i32", "f32", "f64"]
    strides: Strides = Strides()
    scale: Real = 1.0
    offset: Real = 0.0
    colours: str | None = None
    water: tuple[str, ...] = ()

    @property
    def water_ids(self) -> list[int]:
        categories = self.layers[self.colours].categories if self.colours else {}
        return [int(number) for number, each in categories.items() if each.name in self.water]

    @property
    def array(self) -> Array:
        return Array("layout", self.at, self.type, (self.size, self.size), self.strides)

    def arrays(self) -> Iterator[Array]:
        yield self.array
        yield from super().arrays()

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.colours is not None and self.colours not in self.layers:
            advice = suggest(self.colours, self.layers)
            raise ValueError(f"colours names no layer of [layout.layers]. {advice}")
        categories = self.layers[self.colours].categories.values() if self.colours else ()
        for name in set(self.water) - (names := {each.name for each in categories}):
            advice = suggest(name, names)
            raise ValueError(f"water: the layer of colours has no '{name[:60]}'. {advice}")
        return self


class VoxelLayout(BaseLayout):
    kind: Literal["voxels"]
    at: Formula | None = None
    height: Height
    bottom: Int = Field(0, ge=-limits.BLOCK_Z)
    type: IdType
    strides: BoxStrides = BoxStrides()
    sea_level: SeaLevel = "none"
    blocks: Annotated[dict[str, Block], ById] = Field({})
    named_blocks: dict[Name, Look] = Field({}, max_length=limits.TABLE_BLOCKS)
    sections: Formula | None = None
    overhang: Int = Field(0, ge=0)
    set_block: Setter | None = None
    get_block: Getter | None = None

    def with_names(self, names: Mapping[int, str]) -> Self:
        """With `blocks` for the game's own ids."""
        blocks = {str(number): named(name, self.named_blocks) for number, name in names.items()}
        check_ids("capture.block_names", blocks, self.type)
        changed = self.model_copy(update={"blocks": blocks})
        vars(changed).pop("palette", None)  # the copy has the cached one
        return changed

    @property
    def counters(self) -> tuple[str, ...]:
        return ("k",) if self.sections else ()

    def chunk_expressions(self) -> Keyed:
        yield from super().chunk_expressions()
        if self.sections:
            yield "layout.sections", self.sections
        if isinstance(self.height, Expression) and not self.set_block:
            yield "layout.height", self.height

    def boot_expressions(self) -> Keyed:
        if isinstance(self.height, Expression) and self.set_block:
            yield "layout.height", self.height

    @property
    def levels(self) -> int:
        """`height`, or the least that it can be while it is an expression."""
        return self.height if isinstance(self.height, int) else max(self.overhang, 1)

    def with_height(self, height: int) -> Self:
        """With the number that its expression gave."""
        if height < self.levels:
            raise InputError(f"it is {height:,}. Give {self.levels} or more.")
        self.check_levels(height)
        return self.model_copy(update={"height": height})

    def check_box(self, bounds: Bounds, heap_mib: int) -> None:
        """`set_block` needs these chunks in the guest's heap."""
        chunks = Rect(*bounds).count
        needed = chunks * self.size**2 * self.levels * NUMBER_TYPES[self.type].itemsize
        if needed >= heap_mib * limits.MIB:
            advice = ", or give world.bounds of the world that the boot makes" if chunks > 1 else ""
            raise InputError(
                f"the blocks need {needed:,} bytes of the guest's heap. "
                f"Raise memory.heap_mib{advice}."
            )

    def check_levels(self, levels: int) -> None:
        if (voxels := self.size**2 * levels) > limits.CHUNK_BLOCKS:
            raise InputError(
                f"size × size × height is {voxels:,} blocks, and the limit is "
                f"{limits.CHUNK_BLOCKS:,}. Use smaller chunks."
            )
        if self.bottom + levels > limits.BLOCK_Z:
            raise InputError(f"bottom + height passes the limit of {limits.BLOCK_Z:,}.")

    @cached_property
    def palette(self) -> Palette:
        return palette_of(self.blocks)

    @property
    def callbacks(self) -> dict[str, Getter]:
        both = {"set_block": self.set_block, "get_block": self.get_block}
        return {name: callback for name, callback in both.items() if callback}

    @property
    def array(self) -> Array | None:
        counts = self.size, self.size, self.levels + self.overhang
        return Array("layout", self.at, self.type, counts, self.strides) if self.at else None

    def arrays(self) -> Iterator[Array]:
        yield from filter(None, [self.array])
        yield from super().arrays()

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if bool(self.at) == bool(self.set_block):
            raise ValueError(
                "give at, the address of the guest's array, or [layout.set_block] for a guest "
                "that hands over each block; not both."
            )
        if self.at and self.get_block:
            raise ValueError("get_block goes with set_block. Remove it.")
        if self.set_block and self.strides != BoxStrides():
            raise ValueError("strides go with at. Remove them.")
        if len({callback.coordinates for callback in self.callbacks.values()}) > 1:
            raise ValueError("set_block and get_block must have the same coordinates.")
        if self.sections and not (self.at and "k" in self.at.names):
            raise ValueError("with sections, at must use k, which counts them from the lowest.")
        if self.overhang > (self.levels if self.sections else 0):
            raise ValueError("overhang goes with sections, and is at most their height.")
        if self.blocks and self.named_blocks:
            raise ValueError("give blocks by id or named_blocks by name, but not both.")
        try:
            self.check_levels(self.levels)
        except InputError as error:
            raise ValueError(str(error)) from None
        check_ids("blocks", self.blocks, self.type)
        return self
