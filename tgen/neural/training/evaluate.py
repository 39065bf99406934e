"""How closely a model follows the simulator on terrain that it has not seen."""

import time
import timeit
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tgen.neural.model import Heights, Model
from tgen.neural.training.dataset import Batch
from tgen.neural.training.simulator import HALO

DETAIL_SIGMA = 2.0
_LINEAR_REACH = 4
_LINEAR_SAMPLING = 5


@dataclass(frozen=True)
class Score:
    """R² over all columns of all maps, of the change and of its fine detail; error in blocks."""

    r2: float
    detail_r2: float
    rms_error: float

    @classmethod
    def of(cls, change: Heights, target: Heights) -> "Score":
        rms_error = float(np.sqrt(np.mean((change - target) ** 2)))
        return cls(_r2(change, target), _r2(fine_detail(change), fine_detail(target)), rms_error)


def predict_maps(model: Model, heights: Heights) -> Heights:
    """The model's change over the part of each map where the simulator's is known."""
    spare = HALO - model.halo
    return model.predict(heights[:, spare:-spare, spare:-spare])


def fine_detail(maps: Heights) -> Heights:
    """What a Gaussian blur takes away from maps [n, y, x], less the rim that it cannot reach."""
    reach = int(3 * DETAIL_SIGMA)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / DETAIL_SIGMA) ** 2)
    kernel = (kernel / kernel.sum()).astype(np.float32)
    blurred = maps
    for axis in (1, 2):
        blurred = sliding_window_view(blurred, len(kernel), axis=axis) @ kernel
    return maps[:, reach:-reach, reach:-reach] - blurred


class LinearBaseline:
    """Least squares on the heights and slopes of the 9×9 columns around each one."""

    def __init__(self, training: Mapping[str, Batch]) -> None:
        rows, targets = [], []
        for heights, change in training.values():
            for ground, target in zip(heights, change, strict=True):
                rows.append(_features(ground, _LINEAR_SAMPLING))
                targets.append(target[::_LINEAR_SAMPLING, ::_LINEAR_SAMPLING].ravel())
        features = np.concatenate(rows, dtype=np.float64)
        moments = features.T @ features, features.T @ np.concatenate(targets)
        self.weights = np.linalg.lstsq(*moments)[0].astype(np.float32)

    def predict_maps(self, heights: Heights) -> Heights:
        side = heights.shape[-1] - 2 * HALO
        return np.stack([(_features(h, 1) @ self.weights).reshape(side, side) for h in heights])


def least_seconds(work: Callable[[], object]) -> float:
    """The CPU time of the quickest of five runs."""
    return min(timeit.repeat(work, timer=time.process_time, repeat=5, number=1))


def _features(ground: Heights, every: int) -> NDArray[np.float32]:
    spare, side = HALO - _LINEAR_REACH, 2 * _LINEAR_REACH + 1

    def patches(values: Heights) -> Heights:
        windows = sliding_window_view(values[spare:-spare, spare:-spare], (side, side))
        return windows[::every, ::every].reshape(-1, side * side)

    heights = patches(ground)
    relief = heights - heights[:, side * side // 2, None]
    slopes = patches(np.hypot(*np.gradient(ground)))
    return np.hstack([relief, slopes, np.ones_like(relief[:, :1])])


def _r2(change: Heights, target: Heights) -> float:
    spread = max(float(target.var(dtype=np.float64)), 1e-12)  # a flat world has none
    return 1 - float(np.mean((change - target) ** 2, dtype=np.float64)) / spread
