"""Choosing a few colours to stand for many."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tgen.formats.voxels.runs import Paints

_MOST_PIXELS = 1 << 18


class Histogram:
    """How often each paint was seen."""

    def __init__(self) -> None:
        self.paints: Paints = np.empty(0, np.uint32)
        self.counts: NDArray[np.number] = np.empty(0)

    def add(self, paints: Paints) -> None:
        paints, counts = np.unique(paints, return_counts=True)
        self.paints, slots = np.unique(np.concatenate((self.paints, paints)), return_inverse=True)
        self.counts = np.bincount(slots, np.concatenate((self.counts, counts)))


def reduce_colours(histogram: Histogram, most: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """A palette [n, 3], exact if it can be, and the entry for each of the histogram's paints."""
    colours = histogram.paints.view(np.uint8).reshape(-1, 4)[:, :3]
    if len(colours) <= most:
        return colours, np.arange(len(colours), dtype=np.uint8)

    # Weighing by the square root keeps a rare roof from vanishing among shades of grass.
    weights = np.sqrt(histogram.counts)
    repeats = np.ceil(weights * min(1, _MOST_PIXELS / weights.sum())).astype(np.int64)
    image = Image.fromarray(colours.repeat(repeats, axis=0)[None])
    reduced = image.quantize(most, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
    palette = np.array(reduced.getpalette(), np.uint8).reshape(-1, 3)[:most]
    return palette, np.asarray(reduced)[0, np.cumsum(repeats) - 1]
