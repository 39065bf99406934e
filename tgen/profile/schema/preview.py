"""The keys of a profile's `[preview]`, but for its steps. docs/previews.md explains them."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from tgen import limits
from tgen.profile.expressions.tree import suggest
from tgen.profile.schema.entities import EntityTable
from tgen.profile.schema.fields import Formula, Int, Real, Table
from tgen.profile.schema.layout_tables import (
    BoxStrides,
    Keyed,
    LayerTable,
    Strides,
    by_name,
)
from tgen.terrain.description import IdType, NumberType
from tgen.terrain.layers import BUILT_IN_LAYERS

PREVIEW_NAMES = ("x", "y", "step", "columns", "rows")
"""What a preview's expressions know of its lattice, in the lattice's order."""


class Heights(Table):
    at: Formula
    type: NumberType
    strides: Strides = Strides()
    scale: Real = 1.0
    offset: Real = 0.0


class Colours(Table):
    at: Formula
    type: Literal["u32"] = "u32"
    strides: Strides = Strides()


class Voxels(Table):
    """A column of the layout's blocks for each cell."""

    at: Formula
    type: IdType
    height: Formula
    bottom: Int = Field(0, ge=-limits.BLOCK_Z, lt=limits.BLOCK_Z)
    strides: BoxStrides = BoxStrides()


class PreviewLayer(LayerTable):
    near: dict[str, dict[str, tuple[Real, Real]]] = Field({}, max_length=limits.TABLE_BLOCKS)
    """By category: the range that other layers keep at every cell near such a column."""

    @model_validator(mode="after")
    def _has_every_cell(self) -> Self:
        if self.step != 1:
            raise ValueError("a preview's layer has a value for every cell. Remove step.")
        return self


class LandmarkTable(EntityTable):
    coordinates: Literal["world"] = "world"
    reach: Int = Field(16_384, ge=1, lt=1 << 31)

    @property
    def names(self) -> dict[str, str]:
        """By id."""
        return self.fields["kind"].names

    @model_validator(mode="after")
    def _has_names(self) -> Self:
        if unused := sorted(self.model_fields_set & {"clip", "optional", "within", "tiles"}):
            raise ValueError(f"{unused[0]} does not apply to landmarks. Remove it.")
        formulas = (each for _, each, *_ in self.record_formulas(""))
        used = {"x", "y", "z", "kind"}.union(*(each.names for each in formulas))
        if unused := sorted(self.fields.keys() - used):
            raise ValueError(f"a landmark has only x, y, z and kind. Remove fields.{unused[0]}.")
        if "kind" not in self.fields or not self.names:
            raise ValueError('fields needs a kind with names, such as names = { 1 = "village" }.')
        return self


_Difference = Annotated[Int, Field(ge=-2 * limits.BLOCK_Z, le=2 * limits.BLOCK_Z)]
_MOST_SAMPLES = 64
"""Along a chunk's side. More would cost about as much as the chunk."""


class PreviewBounds(Table):
    """The least and the most by which a column lies above the ground of any cell near it."""

    within: Int = Field(ge=0, le=limits.CHUNK_SIDE)
    """What is near: so many blocks along each axis."""
    ground: tuple[_Difference, _Difference] | None = None
    height: tuple[_Difference, _Difference] | None = None

    @property
    def by_layer(self) -> dict[str, tuple[int, int]]:
        both = {"ground": self.ground, "height": self.height}
        return {name: ends for name, ends in both.items() if ends}

    def step(self, chunk_size: int) -> int:
        """The side of the largest squares that tile a chunk, and lie near their middles."""
        return max(n for n in range(1, 2 * self.within + 2) if chunk_size % n == 0)

    def spares_work(self, chunk_size: int) -> bool:
        step = self.step(chunk_size)
        return step > 1 and chunk_size // step <= _MOST_SAMPLES

    @model_validator(mode="after")
    def _are_ranges(self) -> Self:
        if not self.by_layer or any(low > high for low, high in self.by_layer.values()):
            raise ValueError("give ground or height as [LEAST, MOST], such as ground = [-9, 9].")
        return self


CellTable = Heights | Colours | Voxels | PreviewLayer
ColourSource = Annotated[
    Annotated[str, Tag("<layer>")] | Annotated[Colours, Tag("<array>")],
    Discriminator(lambda given: "<layer>" if isinstance(given, str) else "<array>"),
]


class PreviewTables(Table):
    ground: Heights | None = None
    voxels: Voxels | None = None
    water_level: Heights | None = None
    colours: ColourSource | None = None
    layers: Annotated[dict[str, PreviewLayer], by_name(*BUILT_IN_LAYERS)] = Field(
        {}, max_length=limits.CHUNK_LAYERS
    )
    tile_cells: Int = Field(256, ge=16, le=256)
    bounds: PreviewBounds | None = None

    @property
    def piece_side(self) -> int:
        """The most columns and rows that the guest is asked for. A tile with its margin fits."""
        return self.tile_cells + 16

    def with_meanings(self, layers: Mapping[str, LayerTable]) -> Self:
        """A layer that the chunks have too takes its categories or its range from theirs."""
        shared = {}
        for name in self.layers.keys() & layers.keys():
            own, theirs = self.layers[name], layers[name]
            if own.categories or own.range or own.type != theirs.type:
                raise ValueError(
                    f"layers.{name} is the layout's layer of that name. Give it the type "
                    f"{theirs.type}, and no categories or range; or rename it."
                )
            meaning = {"categories": theirs.categories, "range": theirs.range}
            shared[name] = own.model_copy(update=meaning)
        return self.model_copy(update={"layers": self.layers | shared})

    def arrays(self) -> Iterator[tuple[str, CellTable]]:
        """Each with its key."""
        for name in ("ground", "voxels", "water_level", "colours"):
            if isinstance(table := getattr(self, name), Heights | Colours | Voxels):
                yield f"preview.{name}", table
        yield from ((f"preview.layers.{name}", table) for name, table in self.layers.items())

    def expressions(self) -> Keyed:
        for key, table in self.arrays():
            yield f"{key}.at", table.at
            yield from table.strides.expressions(f"{key}.strides")
        if self.voxels:
            yield "preview.voxels.height", self.voxels.height

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if bool(self.ground) == bool(self.voxels):
            raise ValueError(
                "give ground, an array of heights, or voxels, one of blocks; not both."
            )
        if isinstance(self.colours, str) and self.colours not in self.layers:
            advice = suggest(self.colours, self.layers)
            raise ValueError(f"colours names no layer of [preview.layers]. {advice}")
        for name, layer in self.layers.items():
            self._check_near(f"layers.{name}.near", layer)
        return self

    def _check_near(self, key: str, layer: PreviewLayer) -> None:
        categories = [kind.name for kind in layer.palette.kinds] if layer.palette else []
        numbers = [name for name, each in self.layers.items() if not each.categories]
        for category, ranges in layer.near.items():
            if category not in categories:
                raise ValueError(f"{key} names no category of it. {suggest(category, categories)}")
            for other, (least, most) in ranges.items():
                if other not in numbers or least > most:
                    raise ValueError(
                        f"{key}.{category} takes layers of numbers from [preview.layers], each "
                        f"with [LEAST, MOST]. Correct {other}."
                    )
