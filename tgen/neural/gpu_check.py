"""Check and time the GPU path: `python -m tgen.neural.gpu_check`.

It needs NumPy, PyTorch and ONNX Runtime alone, so it runs from a bare clone on a borrowed machine.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tgen.errors import MissingExtraError, TgenError
from tgen.neural.catalog import ERODE
from tgen.neural.devices import choose_device
from tgen.neural.model import Heights, Model
from tgen.neural.mountains.processor import Mountains
from tgen.neural.mountains.trial import Trial, a_second
from tgen.neural.rivers.processor import Rivers
from tgen.neural.synthetic import synthetic_terrain

if TYPE_CHECKING:
    from tgen.neural.torch_model import TorchModel

SLOPES = (0.2, 0.6, 1.0, 1.5)
H100_CHUNKS_A_SECOND = 2000
MOST_PERCENT_DIFFERENT = 1
"""A last digit can send a stream another way, so `mountains` is not the same to the column."""


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Check and time erode, mountains and rivers in PyTorch."
    )
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--model", type=Path, default=ERODE, help="a model.onnx from `tgen train`")
    parser.add_argument(
        "--size", type=int, default=256, help="columns on a chunk's side, for erode"
    )
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=3, help="for each timing")
    options = parser.parse_args()
    if min(options.size, options.batch) < 1:
        parser.error("--size and --batch must be 1 or more")
    try:
        passed = _run(options)
    except TgenError as error:
        sys.exit(str(error))
    sys.exit(0 if passed else "A check failed. Use --device cpu until that is mended.")


def _run(options: argparse.Namespace) -> bool:
    device = choose_device(options.device)
    try:
        import torch
    except ImportError:
        raise MissingExtraError.for_extra("gpu", "This check") from None
    from tgen.neural.torch_model import FLOAT_TOLERANCE, HALF_TOLERANCE, TorchModel

    reference = Model(options.model)
    core = reference.tiling.core_for(options.size)
    side = core + 2 * reference.halo
    tiles = np.stack([synthetic_terrain(side, n + 1, slope) for n, slope in enumerate(SLOPES)])
    name = torch.cuda.get_device_name() if device == "cuda" else "CPU"
    print(f"{name}, PyTorch {torch.__version__}, chunks of {core}×{core}")

    passed = True
    for half, tolerance in ((False, FLOAT_TOLERANCE), (True, HALF_TOLERANCE)):
        model = TorchModel(options.model, device=device, half=half)
        precision = "float16" if half else "float32"
        for what, difference in _differences(model, reference, tiles):
            passed &= _holds(f"erode, {precision} {what}", difference, tolerance, " blocks")
        rate = chunks_a_second(
            model, np.resize(tiles, (options.batch, side, side)), options.seconds
        )
        _print_rate(f"erode, {precision}", options.batch, rate)

    model = TorchModel(ERODE, device=device, half=False)
    for kind in (Mountains, Rivers):
        trial, name = Trial(Model(ERODE), kind), kind.name
        for what, share in trial.differences(model):
            passed &= _holds(f"{name}, {what}", 100 * share, MOST_PERCENT_DIFFERENT, "%")
        rate = trial.chunks_a_second(model, options.batch, options.seconds)
        _print_rate(f"{name}, all scales and their array work,", options.batch, rate)
        milliseconds = 1000 * trial.worker_seconds()
        print(f"{name}, reading and moving blocks: {milliseconds:.0f} ms a chunk, on each CPU core")
    return passed


def _holds(what: str, difference: float, most: float, unit: str) -> bool:
    holds = difference <= most
    print(f"{what}: {difference:.2g}{unit}, at most {most}: {'ok' if holds else 'FAILED'}")
    return holds


def _print_rate(what: str, batch: int, rate: float) -> None:
    print(
        f"{what} in batches of {batch}, transfers included: {rate:,.0f} chunks a second "
        f"(an H100 should reach {H100_CHUNKS_A_SECOND:,})"
    )


def _differences(
    model: "TorchModel", reference: Model, tiles: Heights
) -> Iterator[tuple[str, float]]:
    def largest(a: Heights, b: Heights) -> float:
        return float(np.abs(a - b).max())

    together = model.predict(tiles)
    yield "against ONNX Runtime", largest(together, reference.predict(tiles))
    yield "alone against batched", largest(model.predict(tiles[-1:]), together[-1:])
    cut = together.shape[-1] // 2 // model.stride * model.stride
    yield (
        "part against whole",
        largest(model.predict(tiles[:, cut:, cut:]), together[:, cut:, cut:]),
    )
    yield "4,000 blocks higher", largest(model.predict(tiles + 4000), together)


def chunks_a_second(model: "TorchModel", batch: Heights, seconds: float) -> float:
    return a_second(lambda: len(model.predict(batch)), seconds)


if __name__ == "__main__":
    main()
