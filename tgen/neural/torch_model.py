"""Running the erosion network in PyTorch, from the same ONNX file. This is the GPU path."""

import logging
from pathlib import Path

import numpy as np
import torch

from tgen.neural.model import Heights, Model
from tgen.neural.network import ErosionNetwork
from tgen.neural.synthetic import synthetic_terrain

log = logging.getLogger(__name__)

FLOAT_TOLERANCE = 0.01
HALF_TOLERANCE = 0.1
"""Blocks by which PyTorch may differ from ONNX Runtime."""


class TorchModel(Model):
    """Not for two threads at once: it reuses its transfer buffers."""

    batch = 32

    def __init__(
        self, path: Path, content: bytes | None = None, *, device: str, half: bool | None = None
    ) -> None:
        """With `half` left open, half precision is used if it keeps the tolerance on a probe."""
        super().__init__(path, content)
        self._device = torch.device(device)
        self._buffers = torch.empty(2, 0)
        self._place_network(half is not False)
        if half is None and not self._difference_on_probe() <= HALF_TOLERANCE:
            self._place_network(half=False)
        log.info("%s runs on %s in float%d.", path.name, device, 16 if self.half else 32)

    def _place_network(self, half: bool) -> None:
        self.half = half
        self._network = ErosionNetwork.from_weights(self.weights()).requires_grad_(False)
        self._network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if half:
            self._network.halve_precision()

    def _difference_on_probe(self) -> float:
        tiles = synthetic_terrain(256 + 2 * self.halo, seed=0, slope=1.5)[None]
        return float(np.abs(self._predict_whole(tiles) - super()._predict_whole(tiles)).max())

    def _predict_whole(self, tiles: Heights) -> Heights:
        if self._buffers.shape[1] < tiles.size:
            # Pinned memory lets the GPU fetch and deliver by itself, at the bus's full speed.
            self._buffers = torch.empty(2, tiles.size, pin_memory=self._device.type == "cuda")
        outgoing = self._buffers[0, : tiles.size].view(tiles.shape)
        outgoing.numpy()[:] = tiles
        # TF32 has ten bits, too few for an altitude.
        with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            change = self._network(outgoing.to(self._device, non_blocking=True)[:, None])[:, 0]
        if self.half and change.isnan().any():
            log.warning("This terrain is too steep for half precision. Going on in float32.")
            self._place_network(half=False)
            return self._predict_whole(tiles)
        incoming = self._buffers[1, : change.numel()].view(change.shape)
        incoming.copy_(change)
        result: Heights = incoming.numpy().copy()
        return result
