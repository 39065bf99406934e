"""The box that a 3D file covers."""

from dataclasses import dataclass

from tgen.terrain.chunk import Chunk
from tgen.terrain.rings import Bounds


@dataclass(frozen=True)
class Extent:
    """Whole chunks of `size` columns a side, from z = `floor` up to but not including `top`."""

    bounds: Bounds
    size: int
    floor: int = 0
    top: int = 0

    @classmethod
    def of(cls, chunk: Chunk) -> "Extent":
        # One layer of rock under the lowest column closes the underside.
        floor = int(chunk.bottom.min()) - 1
        top = int((chunk.bottom + chunk.count).max())
        if chunk.sea_level is not None:
            top = max(top, chunk.sea_level + 1)
        return cls((chunk.x, chunk.y, chunk.x, chunk.y), chunk.size, floor, top)

    @property
    def width(self) -> int:
        return (self.bounds[2] - self.bounds[0] + 1) * self.size

    @property
    def length(self) -> int:
        return (self.bounds[3] - self.bounds[1] + 1) * self.size

    @property
    def height(self) -> int:
        return self.top - self.floor

    def corner(self, x: int, y: int) -> tuple[int, int]:
        """How many blocks east and south of the box's corner a chunk starts."""
        return (x - self.bounds[0]) * self.size, (y - self.bounds[1]) * self.size
