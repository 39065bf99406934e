"""The GPU path, on the CPU."""

import subprocess
import sys
import time

import numpy as np
import pytest

from tests.support import GUESTS, ROOT, need_module
from tgen import World
from tgen.neural.catalog import ERODE, ERODE_1
from tgen.neural.devices import choose_device, load_model
from tgen.neural.errors import DeviceError
from tgen.neural.model import Model
from tgen.neural.mountains.trial import Trial
from tgen.neural.synthetic import synthetic_terrain

torch = need_module("torch")
from tgen.neural import torch_model  # noqa: E402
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
@pytest.mark.parametrize("file", [ERODE, ERODE_1])
def test_pytorch_agrees_with_onnx_runtime(file, half, tolerance):
    model, reference = TorchModel(file, device="cpu", half=half), Model(file)
    tiles = np.stack([synthetic_terrain(96, seed, slope=0.4 * seed) + 900 for seed in (1, 2, 3)])
    first = model.predict(tiles[:1])
    difference = np.abs(model.predict(tiles[1:]) - reference.predict(tiles[1:])).max()
    assert half == model.half and (difference > 0.001 or not half)
    assert difference <= tolerance
    assert np.abs(first - reference.predict(tiles[:1])).max() <= tolerance


def test_steep_tiles_keep_the_tolerance_and_change_no_other_tile():
    model = TorchModel(ERODE, device="cpu", half=True)
    hills, crags = (synthetic_terrain(96, seed=1, slope=slope) for slope in (1, 20))
    cliff = hills + np.float32(5000) * (np.arange(96) > 45)
    tiles = np.stack([crags, hills, cliff])
    before = model.predict(hills[None])

    assert np.abs(model.predict(tiles) - Model(ERODE).predict(tiles)).max() <= 0.1
    assert np.array_equal(model.predict(hills[None]), before)


@pytest.mark.parametrize(("tolerance", "half"), [(10, True), (1e-4, False)])
def test_the_probe_decides_on_half_precision(monkeypatch, tolerance, half):
    monkeypatch.setattr(torch_model, "HALF_TOLERANCE", tolerance)
    assert TorchModel(ERODE, device="cpu").half == half


def test_a_batch_too_large_for_the_device_goes_in_parts(monkeypatch):
    monkeypatch.setattr(torch_model, "_BATCH_COLUMNS", 2 * 64 * 64)
    tiles = np.stack([synthetic_terrain(64, seed) for seed in range(5)])
    change = TorchModel(ERODE, device="cpu", half=False).predict(tiles)
    assert np.abs(change - Model(ERODE).predict(tiles)).max() <= 0.01


@pytest.mark.parametrize("fault", ["does not load", "fails on the GPU"])
def test_a_gpu_that_does_not_work_is_passed_over_or_explained(monkeypatch, caplog, fault):
    def too_old(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nMany more lines")

    monkeypatch.setattr("importlib.metadata.version", lambda _: "2.13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.nn.Module, "to", too_old)
    if fault == "does not load":
        monkeypatch.setitem(sys.modules, "torch", None)

    assert type(load_model(ERODE, ERODE.read_bytes(), "auto")) is Model
    assert fault in caplog.text
    with pytest.raises(DeviceError, match=f"{fault}.*--device cpu"):
        load_model(ERODE, ERODE.read_bytes(), "cuda")


@pytest.mark.thorough
def test_the_gpu_check_needs_three_packages_alone():
    done = gpu_check(OTHERS, "--device", "cpu")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(": ok") == 8 + 5 + 6 and done.stdout.count("chunks a second") == 2 + 2


@pytest.mark.thorough
@pytest.mark.parametrize("fault", ["shifts its change", "mixes its batch"])
def test_the_check_of_mountains_sees_a_faulty_device(fault):
    class Faulty(Model):
        def compute(self, work, batch):
            if fault == "mixes its batch":
                return super().compute(work, batch[::-1])
            shifted = lambda maps, predict: work(maps, lambda h: np.roll(predict(h), 1, -1))  # noqa: E731
            return super().compute(shifted, batch)

    what = "heights that differ " + ("in a batch" if "batch" in fault else "from NumPy's")
    found = Trial(Model(ERODE)).differences(Faulty(ERODE))
    assert next(share for name, share in found if name.startswith(what)) > 0.1


def test_the_gpu_check_names_the_extra():
    done = gpu_check("torch", "--device", "cpu")
    assert done.returncode == 1 and 'pip install ".[gpu]"' in done.stderr


@pytest.mark.thorough
def test_mountains_runs_in_batches_on_the_parents_device(monkeypatch):
    batches = []

    class Device(TorchModel):
        def compute(self, work, batch):
            batches.append(len(batch))
            time.sleep(2 if len(batches) == 1 else 0)  # The others gather meanwhile.
            return super().compute(work, batch)

    def heights():
        with World(GUESTS / "grid" / "hills.toml", 9, store="off", workers=1) as world:
            return np.stack(
                [c.height for c in world.chunks([(50, 50), (52, 50)], post="mountains")]
            )

    expected = heights()
    on_device = Device(ERODE, device="cpu", half=False)
    monkeypatch.setattr("tgen.neural.devices.load_model", lambda *_: on_device)
    assert (heights() != expected).mean() < 0.01
    assert sum(batches) == 6 + 2 and max(batches) > 1


def test_a_missing_gpu_gets_a_clear_message(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto") == "cpu"
    with pytest.raises(DeviceError, match=r"Cannot use --device cuda: PyTorch .* --device cpu"):
        World(GUESTS / "grid" / "grid.toml", device="cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_on_a_gpu():
    done = gpu_check(OTHERS, "--device", "cuda")
    assert done.returncode == 0, done.stdout + done.stderr
