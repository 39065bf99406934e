"""One whole training run, kept in one folder: data set, checkpoint, models and report."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tgen.errors import InputError
from tgen.files import atomic_write
from tgen.neural.catalog import ERODE, ERODE_1, read_model_file
from tgen.neural.model import Model
from tgen.neural.network import Erosion2, network_of
from tgen.neural.training import dataset
from tgen.neural.training.evaluate import LinearBaseline, Score, least_seconds, predict_maps
from tgen.neural.training.export import export, export_int8
from tgen.neural.training.loop import Trainer

_SAMPLE_MAPS = 8
"""Training maps from each source that fit the linear baseline and measure the int8 ranges."""
_CHUNK = 256


def digest(model: Path) -> str:
    return hashlib.sha256(read_model_file(model)).hexdigest()


class Run:
    """Each step skips what an earlier, interrupted run finished."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plan = folder / "plan.json"
        self.data = folder / "data.h5"
        self.checkpoint = folder / "checkpoint.npz"
        self.model = folder / "model.onnx"
        self.int8_model = folder / "model-int8.onnx"

    def starting_model(self, wanted: Path) -> Path:
        """A run that began when the bundled erode.onnx was today's erode-1.onnx goes on from it."""
        recorded = self.plan.read_bytes() if self.plan.is_file() else b""
        if digest(ERODE_1).encode() in recorded and digest(wanted) == digest(ERODE):
            return ERODE_1
        return wanted

    def claim(self, plan: dict[str, Any]) -> None:
        """Note what the folder's data is made from, or refuse a folder made from something else."""
        text = json.dumps(plan, indent=2) + "\n"
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file. Give a folder for the run.")
        self.folder.mkdir(parents=True, exist_ok=True)
        if any(path.exists() for path in (self.data, self.checkpoint, self.model)) and not (
            self.plan.is_file() and self.plan.read_bytes() == text.encode()
        ):
            raise InputError(
                f"{self.folder} holds a run with other profiles, options, maps, seed or starting "
                f"model (see {self.plan.name}). Repeat its command to resume it, or give another "
                "folder."
            )
        with atomic_write(self.plan) as file:
            file.write(text.encode())

    def trainer(self, start_from: Path | None, learning_rate: float, device: str) -> Trainer:
        torch.manual_seed(0)
        if self.checkpoint.exists():
            return Trainer.resume(self.checkpoint, learning_rate, device)
        network = Erosion2() if start_from is None else network_of(Model(start_from))
        return Trainer(network, learning_rate, device)

    def finish(self, trainer: Trainer) -> dict[str, Any]:
        """Write both models, and report on the files as written."""
        samples = dataset.read(self.data, "train", _SAMPLE_MAPS)
        side = _CHUNK + 2 * trainer.network.halo
        tiles = [h[:side, :side] for heights, _ in samples.values() for h in heights]
        export(trainer.network, self.model)
        export_int8(trainer.network, self.int8_model, tiles)

        model, int8, linear = Model(self.model), Model(self.int8_model), LinearBaseline(samples)
        scores = {}
        for name, (heights, target) in dataset.read(self.data, "test").items():
            change, rough = predict_maps(model, heights), predict_maps(int8, heights)
            scores[name] = {
                "maps": len(heights),
                "model": asdict(Score.of(change, target)),
                "linear": asdict(Score.of(linear.predict_maps(heights), target)),
                "int8": asdict(Score.of(rough, target)),
                "int8_rms_difference": float(np.sqrt(np.mean((rough - change) ** 2))),
            }
        report = {
            "steps": trainer.step,
            "scores": scores,
            "model_seconds": least_seconds(lambda: model.predict(tiles[0][None])),
            "int8_seconds": least_seconds(lambda: int8.predict(tiles[0][None])),
        }
        with atomic_write(self.folder / "report.json") as file:
            file.write(json.dumps(report, indent=2).encode() + b"\n")
        return report
