"""The Preview value: a world seen from afar, without its chunks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.terrain.lattice import Lattice
from tgen.terrain.layers import Layer


class Landmark(NamedTuple):
    """A village, a tower, a lake: something worth finding. Its place is in blocks."""

    name: str
    x: int
    y: int
    z: int | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Preview:
    """One column of the world for each cell of `lattice`. Arrays are indexed [y, x].

    It is what the profile's preview entry says, which may differ a little from the chunks.
    """

    lattice: Lattice
    ground: NDArray[np.int32]
    """z just above the ground, under any water and without plants and buildings."""
    water_depth: NDArray[np.int32]
    colours: NDArray[np.uint8]
    """[y, x, 3]: R, G and B of the land, unshaded and without its water."""
    sea_level: int | None
    """As a chunk's."""
    layers: Mapping[str, Layer] = field(default_factory=dict)
    landmarks: tuple[Landmark, ...] | None = None
    """Those in `lattice.blocks`, by y and then x. None unless they were asked for."""

    @property
    def nbytes(self) -> int:
        layers = sum(layer.values.nbytes for layer in self.layers.values())
        return self.ground.nbytes + self.water_depth.nbytes + self.colours.nbytes + layers

    def __repr__(self) -> str:
        x, y, step, columns, rows = self.lattice
        return f"<Preview of {columns}×{rows} cells from block ({x}, {y}), {step} apart>"


def joined(lattice: Lattice, pieces: Sequence[Preview]) -> Preview:
    """One preview from pieces that cover the lattice."""
    if len(pieces) == 1:
        return pieces[0]

    def join(pick: Callable[..., NDArray[Any]], *arguments: str) -> NDArray[Any]:
        first = pick(pieces[0], *arguments)
        whole = np.empty((lattice.rows, lattice.columns, *first.shape[2:]), first.dtype)
        for piece in pieces:
            whole[lattice.place_of(piece.lattice)] = pick(piece, *arguments)
        return whole

    layers = {
        name: replace(layer, values=join(lambda piece, name: piece.layers[name].values, name))
        for name, layer in pieces[0].layers.items()
    }
    return replace(
        pieces[0],
        lattice=lattice,
        layers=layers,
        ground=join(getattr, "ground"),
        water_depth=join(getattr, "water_depth"),
        colours=join(getattr, "colours"),
    )


def in_order(pieces: Sequence[Sequence[Landmark]]) -> tuple[Landmark, ...]:
    """The same order however their area was cut up."""
    landmarks = (landmark for piece in pieces for landmark in piece)
    return tuple(sorted(landmarks, key=lambda each: (each.y, each.x, each.name)))
