"""The GPU path, on the CPU."""

import subprocess
import sys

import numpy as np
import pytest

from tests.support import GUESTS, ROOT, need_module
from tgen import World
from tgen.neural.catalog import ERODE
from tgen.neural.devices import choose_device
from tgen.neural.errors import DeviceError
from tgen.neural.model import Model
from tgen.neural.synthetic import synthetic_terrain

torch = need_module("torch")
from tgen.neural.torch_model import TorchModel  # noqa: E402

# A module that is None in sys.modules cannot be imported.
WITHOUT = """
import runpy, sys
sys.modules.update(dict.fromkeys(sys.argv.pop(1).split()))
runpy.run_module("tgen.neural.gpu_check", run_name="__main__")
"""
OTHERS = (
    "onnx pydantic pydantic_settings zstandard typer rich PIL unicorn pefile numba h5py cachetools"
)


def gpu_check(missing, *arguments):
    command = [sys.executable, "-c", WITHOUT, missing, "--size", "32", "--batch", "2", *arguments]
    return subprocess.run([*command, "--seconds", "0"], cwd=ROOT, capture_output=True, text=True)


@pytest.mark.parametrize(("half", "tolerance"), [(False, 0.01), (True, 0.1)])
def test_pytorch_agrees_with_onnx_runtime(half, tolerance):
    model, reference = TorchModel(ERODE, device="cpu", half=half), Model(ERODE)
    tiles = np.stack([synthetic_terrain(96, seed, slope=0.4 * seed) + 900 for seed in (1, 2, 3)])
    first = model.predict(tiles[:1])
    difference = np.abs(model.predict(tiles[1:]) - reference.predict(tiles[1:])).max()
    assert half == model.half and (difference > 0.001 or not half)
    assert difference <= tolerance
    assert np.abs(first - reference.predict(tiles[:1])).max() <= tolerance


def test_half_precision_gives_way_on_ground_that_overflows_it():
    model, cliff = TorchModel(ERODE, device="cpu", half=True), np.zeros((1, 64, 64), np.float32)
    cliff[:, 32:] = 1e6
    assert np.isfinite(model.predict(cliff)).all()
    assert not model.half


def test_the_gpu_check_needs_three_packages_alone():
    done = gpu_check(OTHERS, "--device", "cpu")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(": ok") == 8 and done.stdout.count("chunks a second") == 2


def test_the_gpu_check_names_the_extra():
    done = gpu_check("torch", "--device", "cpu")
    assert done.returncode == 1 and 'pip install ".[gpu]"' in done.stderr


def test_a_missing_gpu_gets_a_clear_message(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto") == "cpu"
    with pytest.raises(DeviceError, match=r"Cannot use --device cuda: PyTorch .* --device cpu"):
        World(GUESTS / "grid" / "grid.toml", device="cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_on_a_gpu():
    done = gpu_check(OTHERS, "--device", "cuda")
    assert done.returncode == 0, done.stdout + done.stderr
