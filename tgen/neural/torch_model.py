"""Running the erosion network in PyTorch, from the same ONNX file. This is the GPU path."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tgen.neural.arrays import Array, Maps, Work
from tgen.neural.errors import DeviceError
from tgen.neural.model import Heights, Model
from tgen.neural.network import Network, network_of
from tgen.neural.synthetic import synthetic_terrain

log = logging.getLogger(__name__)

FLOAT_TOLERANCE = 0.01
HALF_TOLERANCE = 0.1
"""Blocks by which PyTorch may differ from ONNX Runtime."""
STEEPEST_IN_HALF = 24
"""Half precision's error grows with the slope, so a tile with a higher step runs in float32."""

_BATCH_COLUMNS = 4 << 20
"""Holds 32 tiles for chunks of 256. Larger ones go in fewer, to fit a small GPU's memory."""
_WORK_BYTES_A_COLUMN = 1024
"""Array work holds some 200 bytes for each column of its largest map. This leaves ample room."""


class TorchModel(Model):
    """Not for two threads at once: it reuses its transfer buffers."""

    batch = 32

    def __init__(
        self, path: Path, content: bytes | None = None, *, device: str, half: bool | None = None
    ) -> None:
        """With `half` left open, a probe decides. Raises DeviceError if even float32 fails it."""
        super().__init__(path, content)
        self._device = torch.device(device)
        # Pinned memory lets the GPU fetch and deliver by itself, at the bus's full speed.
        self._pins = self._device.type == "cuda"
        self._work_columns = _BATCH_COLUMNS
        if self._pins:
            memory = torch.cuda.get_device_properties(self._device).total_memory
            self._work_columns = memory // _WORK_BYTES_A_COLUMN
        name = torch.cuda.get_device_name(self._device) if self._pins else device
        self.device_name = f"{name} (PyTorch {torch.__version__})"
        self._buffers = torch.empty(2, 0)
        self._float_network, self._half_network = self._network(), self._network()
        self._half_network.halve_precision()
        self.half = bool(half)
        if half is None:
            self._choose_precision()
        log.info("%s runs on %s in float%d.", path.name, device, 16 if self.half else 32)

    def compute(self, work: Work, batch: Sequence[Maps]) -> list[Maps]:
        """Always in float32: each scale builds on the last, and would enlarge its errors."""

        def predict(heights: Tensor) -> Tensor:
            return _one_by_one(self._float_network, heights)

        results: list[Maps] = []
        columns = max(each.size for each in batch[0].values())
        for start in range(0, len(batch), most := max(1, self._work_columns // columns)):
            part = batch[start : start + most]
            maps = {name: self._send([each[name] for each in part]) for name in part[0]}
            with torch.no_grad(), _in_full_precision():
                done = {name: self._fetch(each) for name, each in work(maps, predict).items()}
            results += ({name: each[n] for name, each in done.items()} for n in range(len(part)))
        return results

    def _send(self, arrays: list[Array]) -> Tensor:
        dtype = getattr(torch, arrays[0].dtype.name)
        outgoing = torch.empty(len(arrays), *arrays[0].shape, dtype=dtype, pin_memory=self._pins)
        np.stack(arrays, out=outgoing.numpy())
        return outgoing.to(self._device, non_blocking=True)

    def _fetch(self, maps: Tensor) -> Array:
        return torch.empty(maps.shape, dtype=maps.dtype, pin_memory=self._pins).copy_(maps).numpy()

    def _network(self) -> Network:
        network = network_of(self).requires_grad_(False)
        network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return network

    def _choose_precision(self) -> None:
        probe = synthetic_terrain(256 + 2 * self.halo, seed=0, slope=1.5)[None]
        probe *= (STEEPEST_IN_HALF - 1) / _steepest(torch.from_numpy(probe)).item()
        expected = super()._predict_whole(probe)

        def difference() -> float:
            return float(np.abs(self._predict_whole(probe) - expected).max())

        if not (in_float := difference()) <= FLOAT_TOLERANCE:
            raise DeviceError(f"PyTorch differs from ONNX Runtime by {in_float:.2g} blocks")
        self.half = True
        self.half = difference() <= HALF_TOLERANCE

    def _predict_whole(self, tiles: Heights) -> Heights:
        side, most = tiles.shape[-1] - 2 * self.halo, max(1, _BATCH_COLUMNS // tiles[0].size)
        change = np.empty((len(tiles), side, side), np.float32)
        for start in range(0, len(tiles), most):
            change[start : start + most] = self._on_device(tiles[start : start + most]).numpy()
        return change

    def _on_device(self, tiles: Heights) -> Tensor:
        """The result lies in a transfer buffer, which the next call overwrites."""
        if self._buffers.shape[1] < tiles.size:
            self._buffers = torch.empty(2, tiles.size, pin_memory=self._pins)
        outgoing = self._buffers[0, : tiles.size].view(tiles.shape)
        outgoing.numpy()[:] = tiles
        with torch.no_grad(), _in_full_precision():
            change = self._infer(outgoing.to(self._device, non_blocking=True))
        # This copy waits for the GPU, after which both buffers are free again.
        return self._buffers[1, : change.numel()].view(change.shape).copy_(change)

    def _infer(self, heights: Tensor) -> Tensor:
        """A tile's precision depends on that tile alone, never on its batch or on earlier ones."""
        side = heights.shape[-1] - 2 * self.halo
        change = heights.new_empty(len(heights), side, side)
        gentle = (_steepest(heights) <= STEEPEST_IN_HALF) & self.half
        for network, chosen in ((self._half_network, gentle), (self._float_network, ~gentle)):
            if len(indices := chosen.nonzero()[:, 0]):
                change[indices] = _one_by_one(network, heights[indices])
        return change


def _one_by_one(network: Network, heights: Tensor) -> Tensor:
    """A GPU picks its kernels by the batch's size, and they round differently."""
    return torch.cat([network(tile[None, None])[:, 0] for tile in heights])


def _in_full_precision() -> AbstractContextManager[None]:
    """TF32 has ten bits, too few for an altitude."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)


def _steepest(heights: Tensor) -> Tensor:
    """[n, y, x] to [n]: the highest step from one column to the next."""
    down, across = (heights.diff(dim=axis).abs().amax(dim=(1, 2)) for axis in (1, 2))
    return torch.maximum(down, across)
