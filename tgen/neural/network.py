"""The erosion network in PyTorch. training/export.py writes the same graph as ONNX."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

HALO = 24
"""The context that a tile needs on each side."""
STRIDE = 4
"""A tile's origin and size are multiples of this, so that its cells line up with the world's."""
LARGEST_CHANGE = 64.0
FINE, COARSE = 16, 32
"""Channels at a half and at a quarter of the map's resolution."""


class Layer(nn.Module):
    """A residual convolution and a PReLU. Like every convolution here it pads nothing."""

    def __init__(self, channels: int, slopes: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 3)
        # ONNX Runtime folds a single slope into the convolution; one a channel costs a pass.
        self.bend = nn.PReLU(slopes, init=0.3)

    def kernel(self) -> Tensor:
        """Adding 1 at the centre makes the sum of x and conv(x) without a pass of its own."""
        weight = self.conv.weight
        identity = torch.eye(len(weight), dtype=weight.dtype, device=weight.device)
        return weight + functional.pad(identity[:, :, None, None], (1, 1, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.bend(functional.conv2d(x, self.kernel(), self.conv.bias))
        return result


class ErosionNetwork(nn.Module):
    """Heights [n, 1, h, w] to their change [n, 1, h - 2 HALO, w - 2 HALO], both in blocks."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(4, FINE, 3)
        self.early = nn.Sequential(Layer(FINE))
        self.widen = nn.Conv2d(FINE, COARSE, 1)
        self.deep = nn.Sequential(*(Layer(COARSE, slopes) for slopes in (1, 1, 1, COARSE)))
        self.up = nn.ConvTranspose2d(COARSE, FINE, 2, stride=2)
        self.late = nn.Sequential(Layer(FINE), Layer(FINE))
        self.head = nn.Conv2d(FINE, 4, 1)

    @classmethod
    def from_weights(cls, weights: Mapping[str, NDArray[np.float32]]) -> "ErosionNetwork":
        network = cls()
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return network

    def stem_weight(self) -> Tensor:
        """Weights that sum to zero see slopes, and not altitude."""
        return self.stem.weight - self.stem.weight.mean(dim=(1, 2, 3), keepdim=True)

    def forward(self, heights: Tensor) -> Tensor:
        phases = functional.pixel_unshuffle(heights, 2)  # [n, 4, h/2, w/2]
        x = functional.conv2d(phases, self.stem_weight(), self.stem.bias)
        x = x.to(self.widen.weight.dtype, memory_format=torch.channels_last)
        fine = self.early(x)  # [n, FINE, h/2 - 4, w/2 - 4]
        coarse = self.deep(self.widen(functional.max_pool2d(fine, 2)))  # [n, COARSE, h/4 - 10, ..]
        rim = 2 * len(self.deep)
        fine = self.late(fine[:, :, rim:-rim, rim:-rim] + self.up(coarse))
        phases = self.head(fine.to(self.head.weight.dtype))  # [n, 4, h/2 - 24, w/2 - 24]
        return functional.pixel_shuffle(phases, 2).clamp(-LARGEST_CHANGE, LARGEST_CHANGE)

    def halve_precision(self) -> None:
        """Of all but the ends: sixteen bits hold neither an altitude nor a large change finely."""
        for part in (self.early, self.widen, self.deep, self.up, self.late):
            part.half()
