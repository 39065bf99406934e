"""The training loop and its checkpoints."""

import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tgen.errors import InputError
from tgen.files import atomic_write
from tgen.neural.network import DESIGNS, Network
from tgen.neural.training import dataset
from tgen.neural.training.evaluate import DETAIL_SIGMA
from tgen.neural.training.muon import Muon

CROP = 160
ADAM_SHARE = 0.3
WARM_UP_STEPS = 100
DETAIL_WEIGHT = 24.0
CHECKPOINT_SECONDS = 20
CHECKPOINT_VERSION = 2
"""Version 1 names no design, and holds design 1."""
_SOFTENING = 0.1
"""Keeps the root's slope finite on a crop with no error."""


class Trainer:
    def __init__(self, network: Network, learning_rate: float, device: str) -> None:
        self.network = network.to(device).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.device = device
        self.step = 0
        inner = {
            name: weight
            for name, weight in network.named_parameters()
            if weight.ndim == 4 and not name.startswith(network.outputs)
        }
        others = [weight for name, weight in network.named_parameters() if name not in inner]
        adam = torch.optim.Adam(others, learning_rate * ADAM_SHARE, betas=(0.9, 0.99))
        self.optimisers = (Muon(inner.values(), learning_rate), adam)

    def train(
        self,
        data: Path,
        checkpoint: Path,
        steps: int,
        batch: int,
        progress: Callable[[int, float], None],
    ) -> None:
        """Go on to step `steps`, telling `progress` each step and its loss."""
        saved = time.monotonic()
        remaining = range(self.step, steps)
        for arrays in dataset.batches(data, remaining, batch, CROP, self.network.halo):
            heights, target = (torch.from_numpy(array).to(self.device) for array in arrays)
            loss = _loss(self.network(heights), target)
            if not loss.isfinite():
                raise InputError("Training diverged. Start again with a lower --learning-rate.")
            self.network.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            pace = min((self.step + 1) / WARM_UP_STEPS, 1 - self.step / steps)
            for optimiser in self.optimisers:
                optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * pace
                optimiser.step()
            self.step += 1
            progress(self.step, loss.item())
            if self.step == steps or time.monotonic() - saved > CHECKPOINT_SECONDS:
                self.save(checkpoint)
                saved = time.monotonic()

    def save(self, path: Path) -> None:
        """Plain arrays in an .npz: torch.save would write a pickle."""
        tensors = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        for number, optimiser in enumerate(self.optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser{number}/{index}/{k}": value for k, value in state.items()}
        arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        design = self.network.design
        with atomic_write(path) as file:
            np.savez(file, version=CHECKPOINT_VERSION, design=design, step=self.step, **arrays)

    @classmethod
    def resume(cls, path: Path, learning_rate: float, device: str) -> "Trainer":
        with _blaming(path), np.load(path, allow_pickle=False) as file:
            tensors = {name: torch.from_numpy(file[name]) for name in file.files}
            version = int(tensors["version"])
            if not 1 <= version <= CHECKPOINT_VERSION:
                raise ValueError("an unknown version")
            network = DESIGNS[1 if version == 1 else int(tensors["design"])]()
        trainer = cls(network, learning_rate, device)  # a GPU that fails is not the file's fault
        with _blaming(path):
            trainer._restore(tensors)
        return trainer

    def _restore(self, tensors: dict[str, Tensor]) -> None:
        self.step = int(tensors["step"])
        self.network.load_state_dict(_under("network", tensors))
        for number, optimiser in enumerate(self.optimisers):
            weights = range(len(optimiser.param_groups[0]["params"]))
            state = {index: _under(f"optimiser{number}/{index}", tensors) for index in weights}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


@contextmanager
def _blaming(checkpoint: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, KeyError, RuntimeError, EOFError, zipfile.BadZipFile):
        raise InputError(
            f"{checkpoint} is damaged, or from a later version of tgen. "
            "Upgrade tgen, or delete the file to train from the first step."
        ) from None


def _under(folder: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    prefix = f"{folder}/"
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


def _loss(change: Tensor, target: Tensor) -> Tensor:
    """Each crop's error in the change and in its fine detail, which is where the gullies are."""
    error = (change - target)[:, 0]
    blur = _blur_matrix(error.shape[-1], error.device)
    squares = error.square() + DETAIL_WEIGHT * (error - blur @ error @ blur.T).square()
    # Without the root, steep crops with their far larger errors would drown out the gentle ones.
    return (squares.mean(dim=(1, 2)) + _SOFTENING).sqrt().mean()


@cache
def _blur_matrix(side: int, device: torch.device) -> Tensor:
    """The blur of `evaluate.fine_detail` as a matrix, which has gradients and keeps the rim."""
    places = torch.arange(side, device=device)
    sigmas = (places[:, None] - places).abs() / DETAIL_SIGMA
    weights = torch.exp(-0.5 * sigmas**2) * (sigmas <= 3)
    return weights / weights.sum(dim=1, keepdim=True)
