"""What can be asked of a tile, beside its place."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from tgen.sources.spec import WorldSpec
from tgen.terrain.layers import BUILT_IN_LAYERS, choose_layer


class Show(StrEnum):
    ALL = "all"
    """The chunks over the preview."""
    STORED = "stored"
    """The chunks alone."""
    PREVIEW = "preview"
    """The preview alone, or samples in a world that has none."""


@dataclass(frozen=True)
class Style:
    layer: str = "colour"
    show: Show = Show.ALL
    terrarium: bool = False
    """The heights as numbers, in place of a shaded picture."""
    water: bool = False
    """Those numbers are of the water's surface, where there is water."""
    cells: int | None = None
    """A coarse chunk of so many columns a side, in place of a picture."""

    @property
    def is_shaded(self) -> bool:
        return not self.terrarium and self.cells is None

    def for_world(self, world: WorldSpec) -> Self:
        """With the layer's own spelling. Refuses one that the world lacks."""
        previewed = world.profile.preview.layers if world.profile.preview else {}
        return replace(self, layer=choose_layer({**world.layers, **previewed}, self.layer))

    def shows_chunks(self, world: WorldSpec) -> bool:
        has_layer = self.layer in BUILT_IN_LAYERS or self.layer in world.layers
        return has_layer and self.show is not Show.PREVIEW
