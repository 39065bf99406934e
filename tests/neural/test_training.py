import hashlib
import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.outside import libtcod
from tests.support import DATA, GUESTS, need_module, run_tgen
from tgen.errors import InputError
from tgen.neural.catalog import ERODE, ERODE_1
from tgen.neural.model import Model
from tgen.neural.synthetic import synthetic_terrain
from tgen.world import Service, Settings
from tgen.world.samples import sample_maps

h5py = need_module("h5py")
torch = need_module("torch")
for _module in ("onnx", "numba"):
    need_module(_module)
from tgen.neural.training import dataset  # noqa: E402
from tgen.neural.training.evaluate import Score, fine_detail, predict_maps  # noqa: E402
from tgen.neural.training.export import export, export_int8  # noqa: E402
from tgen.neural.training.loop import _loss  # noqa: E402
from tgen.neural.training.run import Run  # noqa: E402
from tgen.neural.training.simulator import HALO, simulate  # noqa: E402

pytestmark = pytest.mark.thorough

TINY = ("--profile", GUESTS / "grid" / "hills.toml", "--workers", 1, "--device", "cpu")
TINY += ("--maps", 1, "--synthetic-maps", 1, "--test-maps", 1, "--batch", 1)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training") / "run"
    done = run_tgen("train", "-o", folder, *TINY, "--steps", 60)
    assert done.returncode == 0, done.stderr
    assert "4/4 maps" in done.stderr and "60/60 steps" in done.stderr and "loss " in done.stderr
    assert "| hills |" in done.stdout and "ms in int8" in done.stdout
    return Run(folder)


def recipe(heights):
    """The simulator as docs/training.md words it, in plain NumPy, on a map that wraps around."""

    def at(values, dy, dx):
        return np.roll(values, (-dy, -dx), axis=(0, 1))

    around = [(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]
    sides = [step for step in around if 0 in step]
    ground = (at(heights, -1, 0) + 2 * heights + at(heights, 1, 0)) / 4
    ground = (at(ground, 0, -1) + 2 * ground + at(ground, 0, 1)) / 4
    water = np.ones_like(ground)
    for _ in range(40):
        slopes = np.array([(ground - at(ground, *s)).clip(0) / np.hypot(*s) for s in around])
        shares = slopes**2 / ((slopes**2).sum(axis=0) + 1e-12)
        for _ in range(2):
            flows = zip(shares * water, around, strict=True)
            water = 1 + 0.96 * sum(at(flow, -dy, -dx) for flow, (dy, dx) in flows)
        ground = ground - np.minimum(0.07 * np.sqrt(water), 0.9) * slopes.max(axis=0)
        rises = np.array([at(ground, *side) - ground for side in sides])
        ground = ground + 0.15 * (np.sign(rises) * (np.abs(rises) - 1.2).clip(0)).sum(axis=0)
        ground = ground + 0.05 * sum(at(ground, *side) - ground for side in sides)
    return ground - heights


def test_the_simulator_is_the_documented_recipe():
    heights = synthetic_terrain(64, seed=1, slope=1.2)
    # Repeated all round, the map has the context that wrapping gives the recipe.
    change = simulate(np.pad(heights, HALO, mode="wrap"))[HALO:-HALO, HALO:-HALO]
    assert change.mean() < -2
    # Flow is chaotic: where two ways down tie, float32 and float64 part.
    assert np.percentile(np.abs(change - recipe(heights.astype(float))), 90) < 0.02


def test_scores():
    y, x = np.indices((40, 40), dtype=np.float32)
    ramp, ripple = (3 * x + y)[None], ((-1) ** (x + y))[None]
    np.testing.assert_allclose(fine_detail(ramp + ripple), ripple[:, 6:-6, 6:-6], atol=1e-3)
    score = Score.of(ramp + ripple / 2, ramp + ripple)
    assert score.detail_r2 == pytest.approx(0.75, abs=1e-3)
    assert score.r2 == pytest.approx(1 - 0.25 / (10 * (40**2 - 1) / 12 + 1))
    assert score.rms_error == pytest.approx(0.5)


def test_the_bundled_model_follows_the_simulator_on_unseen_terrain():
    heights = np.stack([synthetic_terrain(320, 10_001 + n, 0.3 + 0.4 * n) for n in range(4)])
    target = np.stack([simulate(ground)[HALO:-HALO, HALO:-HALO] for ground in heights])
    score = Score.of(predict_maps(Model(ERODE), heights), target)
    assert score.r2 > 0.97 and score.detail_r2 > 0.8


@pytest.mark.parametrize("profile", ["demo", "libtcod"])
def test_the_bundled_model_meets_its_targets_on_a_profiles_unseen_seeds(profile):
    game = libtcod().parent if profile == "libtcod" else None
    with Service(Settings.load(profile=[profile], game=game, store="off", workers=1)) as service:
        heights = np.stack(list(sample_maps(service, profile, 8, 512, for_testing=True)))
    target = np.stack([simulate(ground)[HALO:-HALO, HALO:-HALO] for ground in heights])
    score = Score.of(predict_maps(Model(ERODE), heights), target)
    assert score.r2 >= 0.97 and score.detail_r2 >= 0.85


def test_a_run_learns_and_writes_models_that_pass_the_checks(run):
    report = json.loads((run.folder / "report.json").read_text())
    assert report["steps"] == 60 and set(report["scores"]) == {"hills", "synthetic"}
    assert report["scores"]["synthetic"]["model"]["r2"] > 0.3
    for path in (run.model, run.int8_model):
        Model(path).check()
    assert run.int8_model.stat().st_size < run.model.stat().st_size / 2


def test_the_data_set_keeps_test_seeds_apart(run):
    with h5py.File(run.data) as file:
        for source in ("hills", "synthetic"):
            train, test = (file[f"{split}/{source}/heights"][0] for split in ("train", "test"))
            assert train.shape == (512, 512) and (train != test).mean() > 0.5


def test_crops_line_up_with_their_targets(tmp_path):
    ground = synthetic_terrain(512, seed=1)
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["train/same/heights"], file["train/same/change"] = (
            ground[None],
            ground[None, 64:-64, 64:-64],
        )
    batches = list(dataset.batches(tmp_path / "data.h5", range(12), size=2, crop=80, halo=24))
    assert len(batches) == 12
    for heights, target in batches:
        assert not np.ptp(heights[:, :, 24:-24, 24:-24] - target, axis=(1, 2, 3)).any()


def test_an_interrupted_run_ends_as_an_unbroken_one_does(run, tmp_path):
    checkpoint = tmp_path / "checkpoint.npz"
    unbroken = Run(tmp_path).trainer(None, 0.02, "cpu")

    def save_midway(step, loss):
        if step == 3:
            unbroken.save(checkpoint)

    unbroken.train(run.data, tmp_path / "other.npz", 6, 1, save_midway)
    resumed, steps = Run(tmp_path).trainer(None, 0.02, "cpu"), []
    resumed.train(run.data, checkpoint, 6, 1, lambda step, loss: steps.append(step))
    assert steps == [4, 5, 6]
    for name, weight in resumed.network.state_dict().items():
        np.testing.assert_allclose(weight, unbroken.network.state_dict()[name], atol=1e-6)


@pytest.mark.parametrize("file", [ERODE, ERODE_1])
def test_a_model_of_either_design_is_started_from_and_written_again_whole(tmp_path, file):
    network = Run(tmp_path).trainer(file, 0.02, "cpu").network
    assert np.array_equal(network.head.weight.detach(), Model(file).weights()["head.weight"])
    export(network, tmp_path / "again.onnx")
    before, again = Model(file), Model(tmp_path / "again.onnx")
    tiles = synthetic_terrain(96, seed=1, slope=1)[None]
    assert again.metadata == before.metadata
    np.testing.assert_allclose(again.predict(tiles), before.predict(tiles), atol=1e-3)


@pytest.mark.parametrize("file", [ERODE, ERODE_1])
def test_int8_stays_close_to_float_on_terrain_like_its_samples(tmp_path, file):
    samples = [synthetic_terrain(256, seed, slope=0.3 * seed) for seed in range(1, 7)]
    export_int8(Run(tmp_path).trainer(file, 0.02, "cpu").network, tmp_path / "int8.onnx", samples)
    heights = synthetic_terrain(320, seed=7, slope=1)[None]
    target = simulate(heights[0])[None, HALO:-HALO, HALO:-HALO]
    exact, rough = (
        Score.of(predict_maps(Model(path), heights), target)
        for path in (file, tmp_path / "int8.onnx")
    )
    assert rough.r2 == pytest.approx(exact.r2, abs=0.1)


@pytest.mark.parametrize(("version", "step", "halo"), [(1, 2, 24), (2, 3000, 20)])
def test_a_checkpoint_of_each_version_trains_on_to_a_model(run, tmp_path, version, step, halo):
    old = Run(tmp_path)
    shutil.copy(DATA / f"checkpoint-v{version}.npz", old.checkpoint)
    shutil.copy(run.data, old.data)
    trainer = old.trainer(None, 0.001, "cpu")
    assert trainer.step == step
    with np.load(old.checkpoint) as file:
        momentum = trainer.optimisers[0].state[trainer.network.stem.weight]["momentum"]
        assert np.array_equal(momentum, file["optimiser0/0/momentum"])
    trainer.train(old.data, old.checkpoint, step + 2, 1, lambda step, loss: None)
    report = old.finish(old.trainer(None, 0.001, "cpu"))
    assert report["steps"] == step + 2 and Model(old.model).halo == halo
    scores = report["scores"]["synthetic"]
    assert scores["model"]["r2"] > 0.9 and scores["int8_rms_difference"] > 0
    assert scores["int8"]["r2"] > 0.8  # its ranges come from two tiles alone, and clip


def test_a_run_begun_from_the_earlier_bundled_model_resumes_by_its_own_command(run, tmp_path):
    plan = json.loads(run.plan.read_text())
    old = Run(tmp_path)
    old.claim(plan | {"start_from": hashlib.sha256(ERODE_1.read_bytes()).hexdigest()})
    shutil.copy(DATA / "checkpoint-v1.npz", old.checkpoint)
    shutil.copy(run.data, old.data)
    done = run_tgen("train", "-o", tmp_path, *TINY, "--steps", 3, "--start-from", ERODE)
    assert done.returncode == 0, done.stderr
    assert Model(old.model).design == 1


def test_the_loss_weighs_fine_detail_and_not_a_smooth_error():
    y, x = np.indices((64, 64))
    level, ripple = (torch.tensor(a[None, None]).float() for a in (0 * x + 3, 3 * (-1) ** (x + y)))
    assert _loss(level, 0 * level).item() == pytest.approx(3, rel=0.01)
    assert _loss(ripple, 0 * level).item() == pytest.approx(3 * (1 + 24) ** 0.5, rel=0.01)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("damage", ["pickle", "pickle inside", "later", "cut short", "empty"])
def test_a_damaged_checkpoint_is_refused_and_no_pickle_runs(run, tmp_path, damage):
    path, trap = Run(tmp_path).checkpoint, Trap(tmp_path / "ran")
    if damage == "pickle inside":
        np.savez(path, version=np.array([trap]))
    elif damage == "later":
        with np.load(run.checkpoint) as file:
            np.savez(path, **{**file, "version": 3})
    else:
        contents = {"pickle": pickle.dumps(trap), "cut short": run.checkpoint.read_bytes()[:5000]}
        path.write_bytes(contents.get(damage, b""))
    with pytest.raises(InputError, match="damaged"):
        Run(tmp_path).trainer(None, 0.02, "cpu")
    assert not trap.path.exists()


def test_a_damaged_data_set_is_named(run, tmp_path):
    (tmp_path / "data.h5").write_bytes(run.data.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"data\.h5.*Delete it"):
        dataset.read(tmp_path / "data.h5", "test")


def test_a_folder_of_another_run_is_left_alone(run, tmp_path):
    for name in ("plan.json", "model.onnx"):
        shutil.copy(run.folder / name, tmp_path)
    plan = json.loads((tmp_path / "plan.json").read_text())
    Run(tmp_path).claim(plan)
    with pytest.raises(InputError, match="give another folder"):
        Run(tmp_path).claim(plan | {"maps": 2})
    assert json.loads((tmp_path / "plan.json").read_text()) == plan


def test_a_run_is_not_resumed_with_other_options(run):
    done = run_tgen("train", "-o", run.folder, *TINY, "--steps", 60, "--option", "floor=2")
    assert done.returncode == 1 and "give another folder" in done.stderr


def test_a_missing_extra_is_named(tmp_path):
    script = "import sys; sys.modules['torch'] = None; from tgen.cli import main; main()"
    command = [sys.executable, "-c", script, "train", "-o", tmp_path / "run"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and 'pip install ".[train]"' in done.stderr
    assert not (tmp_path / "run").exists()
