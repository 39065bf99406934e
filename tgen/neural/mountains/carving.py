"""The network at one scale."""

from tgen.neural.arrays import Array, Predict
from tgen.neural.mountains.filters import blur, crop, fit, noise

HALO, STRIDE = 20, 4
"""Those of erode.onnx. The sizes of windows and regions are made for them."""
_LEVELLING = 0.85
"""The share of the change's wide blur that is taken off, so that land does not just sink."""


def carving_weight(strength: float) -> float:
    """Much more than the network's own change would turn bumps into pits, so it levels off."""
    return min(strength, 0.75 + strength / 4)


def carve(
    heights: Array, predict: Predict, *, cell: int, gain: float, reach: int, side: int, centre: int
) -> Array:
    """The change to the middle `side` cells, each `cell` columns wide.

    The network sees the land shrunk to one column a cell, with slopes `gain` times as steep.
    """
    whole = -(-(side + 2 * reach) // (2 * STRIDE)) * 2 * STRIDE  # so that its corner is on a stride
    heights = crop(heights, whole + 2 * HALO)
    # It learnt on whole blocks, and grows rills from their steps. Noise seeds them without the
    # stripes that rounding leaves, and the network smooths it away again.
    seeds = noise(heights, cell, centre)
    change = predict(heights * (gain / cell) + seeds) + crop(seeds, whole)
    change, wide = fit(change, blur(change, reach))
    return (crop(change, side) - _LEVELLING * crop(wide, side)) * (cell / gain)
