"""The erosion networks.

Each is written once, in its `flow`, as calls of `Operations`. Those here run it in PyTorch, and
those of training/graph.py record it as an ONNX graph.
"""

from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from tgen.neural.model import Model

STRIDE = 4
"""A tile's origin and size are multiples of this, so that its cells line up with the world's."""
LARGEST_CHANGE = 64.0
FINE, COARSE = 16, 32
"""Channels at a half and at a quarter of the map's resolution."""
STEPS = 8
"""Channels of `steps_of`: two directions in each of four phases."""


class Layer(nn.Module):
    """A residual convolution, then a PReLU with `bends` slopes, or with none a ReLU."""

    def __init__(self, channels: int, side: int, *, own_tap: int, bends: int) -> None:
        """`own_tap` is the row and column of the kernel at which x itself passes through."""
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, side)
        # In ONNX Runtime a ReLU is free; one slope adds a tenth to a layer, and many add a half.
        self.bend = nn.PReLU(bends, init=0.3) if bends else nn.ReLU(inplace=True)
        if not bends and self.conv.bias is not None:
            nn.init.uniform_(self.conv.bias, 0, 0.2)  # so that no channel starts dead
        self.identity: Tensor
        self.register_buffer("identity", torch.zeros_like(self.conv.weight), persistent=False)
        self.identity[:, :, own_tap, own_tap] = torch.eye(channels)

    def kernel(self) -> Tensor:
        """Adding 1 at one tap makes the sum of x and conv(x) without a pass of its own."""
        return self.conv.weight + self.identity

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.bend(functional.conv2d(x, self.kernel(), self.conv.bias))
        return result


class SlopeConv(nn.Conv2d):
    """Weights that sum to zero see slopes, and not altitude."""

    def kernel(self) -> Tensor:
        return self.weight - self.weight.mean(dim=(1, 2, 3), keepdim=True)

    def forward(self, x: Tensor) -> Tensor:
        return functional.conv2d(x, self.kernel(), self.bias).to(memory_format=torch.channels_last)


Value = Any
"""A map [n, channels, y, x]: a tensor, or the name of an ONNX node's output."""


class Operations:
    """What a network is made of. A `name` is that of a submodule, or else of the ONNX node."""

    def __init__(self, network: "Network") -> None:
        self.network = network

    def phases(self, heights: Value) -> Value:
        return functional.pixel_unshuffle(heights, 2)

    def steps(self, heights: Value) -> Value:
        return steps_of(heights).contiguous(memory_format=torch.channels_last)

    def module(self, name: str, x: Value) -> Value:
        return self.network.get_submodule(name)(x)

    def cropped_module(self, name: str, module: str, x: Value, rim: int) -> Value:
        return self.module(module, self.crop(name, x, rim))

    def to_precision_of(self, name: str, x: Value) -> Value:
        return x.to(self.network.get_parameter(f"{name}.weight").dtype)

    def pool(self, x: Value) -> Value:
        return functional.max_pool2d(x, 2)

    def crop(self, name: str, x: Value, rim: int) -> Value:
        return x[:, :, rim:-rim, rim:-rim]

    def add(self, name: str, x: Value, y: Value) -> Value:
        return x + y

    def merge(self, phases: Value) -> Value:
        return functional.pixel_shuffle(phases, 2).clamp(-LARGEST_CHANGE, LARGEST_CHANGE)


class Network(nn.Module):
    """Heights [n, 1, h, w] to their change [n, 1, h - 2 halo, w - 2 halo], both in blocks.

    No convolution is padded, so each one crops its share of the halo.
    """

    design: ClassVar[int]
    """Stored with the weights. Each design that was ever released must stay."""
    halo: ClassVar[int]
    """The context that a tile needs on each side."""
    halved: ClassVar[tuple[str, ...]]
    """The parts that can run in float16 and keep the tolerance."""
    outputs: ClassVar[tuple[str, ...]]
    """The parts that give the change itself."""

    def flow(self, do: Operations, heights: Value) -> Value:
        raise NotImplementedError

    def forward(self, heights: Tensor) -> Tensor:
        change: Tensor = self.flow(Operations(self), heights)
        return change

    def halve_precision(self) -> None:
        for name in self.halved:
            self.get_submodule(name).half()


class Erosion2(Network):
    """Many 2×2 layers follow the simulator's many rounds better than a few 3×3 at the same cost."""

    design, halo, outputs = 2, 20, ("head", "direct")
    # The early layers grow rills from the least unevenness, rounding errors included.
    halved = ("down", "widen", "deep", "up", "late")

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(STEPS, FINE, 2)
        self.early = _small_layers(FINE, 6)
        self.down = nn.Conv2d(FINE, COARSE, 2, stride=2)
        self.widen = nn.Conv2d(FINE, COARSE, 1)
        self.deep = _small_layers(COARSE, 4, last_bends=COARSE)
        self.up = nn.ConvTranspose2d(COARSE, FINE, 2, stride=2)
        self.late = _small_layers(FINE, 4)
        self.head = nn.Conv2d(FINE, 4, 1)
        self.direct = nn.Conv2d(STEPS, 4, 2)
        nn.init.zeros_(self.direct.weight)

    def flow(self, do: Operations, heights: Value) -> Value:
        steps = do.steps(heights)
        fine = do.to_precision_of("widen", do.module("early", do.module("stem", steps)))
        # A max-pool alone would lose where in its cell a rill lies.
        coarse = do.add("both", do.module("down", fine), do.module("widen", do.pool(fine)))
        up = do.module("up", do.module("deep", coarse))
        fine = do.module("late", do.add("skip", do.crop("crop", fine, len(self.deep)), up))
        # Erosion smooths away the steps between blocks. This spares the layers carrying them.
        smoothing = do.cropped_module("smoothing", "direct", steps, self.halo // 2 - 1)
        head = do.module("head", do.to_precision_of("head", fine))
        return do.merge(do.add("sum", head, smoothing))


class Erosion1(Network):
    """The design of erode-1.onnx, and of the models and checkpoints that users made like it."""

    design, halo, outputs = 1, 24, ("head",)
    halved = ("early", "widen", "deep", "up", "late")

    def __init__(self) -> None:
        super().__init__()
        layer = partial(Layer, side=3, own_tap=1, bends=1)
        self.stem = SlopeConv(4, FINE, 3)
        self.early = nn.Sequential(layer(FINE))
        self.widen = nn.Conv2d(FINE, COARSE, 1)
        self.deep = nn.Sequential(*(layer(COARSE, bends=n) for n in (1, 1, 1, COARSE)))
        self.up = nn.ConvTranspose2d(COARSE, FINE, 2, stride=2)
        self.late = nn.Sequential(layer(FINE), layer(FINE))
        self.head = nn.Conv2d(FINE, 4, 1)

    def flow(self, do: Operations, heights: Value) -> Value:
        fine = do.to_precision_of("widen", do.module("stem", do.phases(heights)))
        fine = do.module("early", fine)
        up = do.module("up", do.module("deep", do.module("widen", do.pool(fine))))
        fine = do.module("late", do.add("skip", do.crop("crop", fine, 2 * len(self.deep)), up))
        return do.merge(do.module("head", do.to_precision_of("head", fine)))


DESIGNS: dict[int, type[Network]] = {kind.design: kind for kind in (Erosion1, Erosion2)}


def network_of(model: Model) -> Network:
    """Raises ModelError unless `tgen train` wrote the model."""
    weights = {name: torch.tensor(array) for name, array in model.weights().items()}
    assert model.design is not None
    network = DESIGNS[model.design]()
    network.load_state_dict(weights)
    return network


def steps_of(heights: Tensor) -> Tensor:
    """[n, 1, h, w] to [n, STEPS, h/2 - 1, w/2 - 1]: each column's step to the next in x and y.

    Differences of whole numbers are exact, so altitude changes no bit of the result.
    """
    here = heights[:, :, 1:-1, 1:-1]
    both = torch.cat((heights[:, :, 1:-1, 2:] - here, heights[:, :, 2:, 1:-1] - here), dim=1)
    return functional.pixel_unshuffle(both, 2)


def _small_layers(channels: int, count: int, last_bends: int = 0) -> nn.Sequential:
    """A 2×2 kernel has no centre, so each layer's shift undoes that of the one before."""
    bends = [0] * (count - 1) + [last_bends]
    return nn.Sequential(*(Layer(channels, 2, own_tap=n % 2, bends=bends[n]) for n in range(count)))
