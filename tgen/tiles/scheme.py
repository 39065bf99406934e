"""Which chunks a tile shows, and in how many pixels. x runs right and y down."""

from typing import NamedTuple

from tgen.terrain.rings import Bounds

CHUNK_ZOOM = 16
"""The nearest zoom, where a tile is one chunk. At zoom 0 it is 65,536 chunks a side."""
NEAR_ZOOM = 15
"""Tiles of this zoom and nearer generate their chunks. Farther ones show what is stored."""
TILE_PIXELS = 256
_MOST_CHUNK_PIXELS = 1024


class Tile(NamedTuple):
    z: int
    x: int
    y: int

    @property
    def span(self) -> int:
        """Chunks along its side."""
        return 1 << (CHUNK_ZOOM - self.z)

    def children(self) -> list["Tile"]:
        """Its four quarters, row by row."""
        return [Tile(self.z + 1, 2 * self.x + i, 2 * self.y + j) for j in (0, 1) for i in (0, 1)]

    def ancestor(self, z: int) -> "Tile":
        return Tile(z, self.x >> (self.z - z), self.y >> (self.z - z))

    @property
    def bounds(self) -> Bounds:
        x, y = self.x * self.span, self.y * self.span
        return x, y, x + self.span - 1, y + self.span - 1

    def chunks_within(self, world: Bounds) -> int:
        x0, y0, x1, y1 = self.bounds
        wide = min(x1, world[2]) - max(x0, world[0]) + 1
        tall = min(y1, world[3]) - max(y0, world[1]) + 1
        return max(wide, 0) * max(tall, 0)

    def side(self, chunk_size: int) -> int:
        """Its columns a side. Never more than it has blocks, or slopes would shade as steps."""
        if self.z == CHUNK_ZOOM:
            return min(chunk_size, _MOST_CHUNK_PIXELS)
        power_of_two = 1 << (chunk_size.bit_length() - 1)
        return min(power_of_two * self.span, TILE_PIXELS)
