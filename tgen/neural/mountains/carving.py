"""The network at one scale."""

from typing import NamedTuple

from tgen.neural.arrays import Array, Predict
from tgen.neural.mountains.filters import blur, crop, noise

HALO, STRIDE = 20, 4
"""Those of erode.onnx. The sizes of windows and regions are made for them."""
_LEVELLING = 0.85
"""The share of the change's wide blur that is taken off, so that land does not just sink."""


class Scale(NamedTuple):
    cell: int
    """The network sees the land shrunk to one column for this many."""
    gain: float
    """It sees slopes this many times as steep."""
    reach: int
    """Cells of the blur that levels its change."""


def carving_weight(strength: float) -> float:
    """Much more than the network's own change would turn bumps into pits, so it levels off."""
    return min(strength, 0.75 + strength / 4)


def carve(heights: Array, weight: Array, predict: Predict, scale: Scale, centre: int) -> Array:
    """The change to the middle of `heights` that `weight` covers. `centre` is as for `noise`."""
    if not weight.any():  # all sea and plain
        return weight
    (cell, gain, reach), side = scale, weight.shape[-1]
    whole = -(-(side + 2 * reach) // (2 * STRIDE)) * 2 * STRIDE  # so that its corner is on a stride
    heights = crop(heights, whole + 2 * HALO)
    # It learnt on whole blocks, and grows rills from their steps. Noise seeds them without the
    # stripes that rounding leaves, and the network smooths it away again.
    seeds = noise(heights, cell, centre)
    change = predict(heights * (gain / cell) + seeds) + crop(seeds, whole)
    levelled = crop(change, side) - _LEVELLING * crop(blur(change, reach), side)
    return levelled * (cell / gain) * weight
