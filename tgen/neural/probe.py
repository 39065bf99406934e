"""A fixed piece of work whose bits tell one kind of arithmetic from another."""

import hashlib
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tgen.neural.arrays import Maps, Predict, library
from tgen.neural.mountains.filters import noise
from tgen.neural.steps import Need, Parts, Step

if TYPE_CHECKING:  # It loads ONNX Runtime, which a raw world never needs.
    from tgen.neural.model import Model

_STEEPNESS = (4, 60)
"""A GPU takes gentle and steep tiles in different precisions."""


@dataclass(frozen=True)
class Probe(Step):
    side: int
    """Of a tile, with its halo."""
    with_array_code: bool
    """Whether the functions that `mountains` calls round the network count too."""

    def needs(self) -> Sequence[Need]:
        return []

    def gather(self, parts: Parts) -> Maps:
        """From sums and products alone, which are the same everywhere."""
        rough = noise(np.empty(self.side), 1, reach=3)
        return {f"{by}": (rough + 2) * np.float32(by) for by in _STEEPNESS}

    def infer(self, model: "Model", batch: Sequence[Maps]) -> list[Maps]:
        if self.with_array_code:
            return model.compute(_array_code, batch)
        return [{name: model.predict(tile[None]) for name, tile in maps.items()} for maps in batch]

    @property
    def kind(self) -> object:
        return self


def _array_code(maps: Maps, predict: Predict) -> Maps:
    results = {}
    for name, heights in maps.items():
        xp = library(heights)
        results[f"network {name}"] = predict(heights)
        results[f"log2 {name}"] = xp.log2(heights * heights + 1)
        results[f"exp2 {name}"] = xp.exp2(heights * 0.125)
        results[f"sqrt {name}"] = xp.sqrt(xp.abs(heights))
    return results


def digest_of(result: Maps) -> str:
    content = b"".join(result[name].tobytes() for name in sorted(result))
    return hashlib.sha256(content).hexdigest()[:32]


def describe_cpu() -> str:
    import onnxruntime

    extensions = np.show_config("dicts")["SIMD Extensions"]
    newest = (extensions.get("found") or extensions.get("baseline") or ["no SIMD"])[-1]
    return (
        f"a CPU ({platform.system()} {platform.machine()} with {newest}, "
        f"ONNX Runtime {onnxruntime.__version__}, NumPy {np.__version__})"
    )
