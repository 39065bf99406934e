"""The training loop and its checkpoints."""

import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tgen.errors import InputError
from tgen.files import atomic_write
from tgen.neural.network import HALO, ErosionNetwork
from tgen.neural.training import dataset
from tgen.neural.training.muon import Muon

CROP = 160
ADAM_SHARE = 0.3
WARM_UP_STEPS = 100
GRADIENT_WEIGHT = 2.0
CHECKPOINT_SECONDS = 20
CHECKPOINT_VERSION = 1


class Trainer:
    def __init__(self, network: ErosionNetwork, learning_rate: float, device: str) -> None:
        self.network = network.to(device).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.device = device
        self.step = 0
        inner = {
            name: weight
            for name, weight in network.named_parameters()
            if weight.ndim == 4 and name != "head.weight"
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
        for arrays in dataset.batches(data, range(self.step, steps), batch, CROP, HALO):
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
        with atomic_write(path) as file:
            np.savez(file, version=CHECKPOINT_VERSION, step=self.step, **arrays)

    def resume(self, path: Path) -> None:
        try:
            with np.load(path, allow_pickle=False) as file:
                self._restore({name: torch.from_numpy(file[name]) for name in file.files})
        except (ValueError, TypeError, KeyError, RuntimeError, EOFError, zipfile.BadZipFile):
            raise InputError(
                f"{path} is damaged, or from another version of tgen. "
                "Delete it to train from the first step."
            ) from None

    def _restore(self, tensors: dict[str, Tensor]) -> None:
        if tensors["version"] != CHECKPOINT_VERSION:
            raise ValueError("another version")
        self.step = int(tensors["step"])
        self.network.load_state_dict(_under("network", tensors))
        for number, optimiser in enumerate(self.optimisers):
            weights = range(len(optimiser.param_groups[0]["params"]))
            state = {index: _under(f"optimiser{number}/{index}", tensors) for index in weights}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


def _under(folder: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    prefix = f"{folder}/"
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


def _loss(change: Tensor, target: Tensor) -> Tensor:
    """Squared error on the change and on its gradients, which is where the gullies are."""

    def mean_square(values: Tensor) -> Tensor:
        return values.square().mean(dim=(1, 2, 3))

    error = change - target
    gradients = mean_square(error.diff(dim=2)) + mean_square(error.diff(dim=3))
    # Steep crops have far larger errors, and would drown out the gentle ones.
    scale = 1 + mean_square(target).sqrt()
    return ((mean_square(error) + GRADIENT_WEIGHT * gradients) / scale).mean()
