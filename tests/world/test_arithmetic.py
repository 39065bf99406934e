"""A world never holds chunks of two kinds of arithmetic. The other kinds here are real ones."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster import dask_cluster
from tests.generator.test_portable import ROOT, RSQRT, VADDPS, guest, value
from tests.support import DATA, need_module, run_tgen
from tests.world.rig import GRID
from tgen import World
from tgen.errors import MixedArithmeticError
from tgen.formats import tgc
from tgen.generator import Generator
from tgen.neural.catalog import ERODE
from tgen.neural.model import Model
from tgen.store import Identity, Store

HILLS = GRID.with_name("hills.toml")
FOREIGN = DATA / "arithmetic-v1.json"
"""From QEMU's Haswell. The test changes its digest, as this CPU may be of that kind."""


def records(store):
    return sorted(store.glob("*/arithmetic.json"))


def eroded(store, *places, post="erode", profile=HILLS):
    with World(profile, 9, store=store, workers=1) as world:
        return list(world.chunks(places, post=post))


@pytest.fixture
def other_device(monkeypatch):
    """PyTorch on the CPU, in a GPU's place while the returned function says so."""
    need_module("torch")
    from tgen.neural.torch_model import TorchModel

    device = TorchModel(ERODE, device="cpu", half=True)

    def plug(is_there):
        model = device if is_there else Model(ERODE)
        monkeypatch.setattr("tgen.neural.devices.load_model", lambda *_: model)

    return plug


@pytest.fixture(scope="module")
def other_numpy():
    """The variable that takes from NumPy the instructions with which it computes logarithms."""
    code = "import numpy as n; print(n.log2(n.arange(1, 9999, dtype='f4')).tobytes().hex())"
    variable = {"NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR"}
    outputs = {
        subprocess.run([sys.executable, "-c", code], env=env, capture_output=True).stdout
        for env in (os.environ, os.environ | variable)
    }
    if len(outputs - {b""}) < 2:
        pytest.skip("this CPU gives NumPy one way to compute a logarithm")
    return variable


def test_another_kinds_world_is_served_and_not_extended(store):
    (first,) = eroded(store, (50, 50))
    (record,) = records(store)
    record.write_text(json.dumps(json.loads(FOREIGN.read_text()) | {"digest": "another"}))
    assert eroded(store, (50, 50)) == [first]
    remedy = f"made on a CPU.*tgen store remove {record.parent.name}"
    with pytest.raises(MixedArithmeticError, match=remedy):
        eroded(store, (51, 50))
    assert len(list(record.parent.rglob("*.tgc"))) == 1
    Store(str(store)).remove(record.parent.name)
    assert len(eroded(store, (51, 50))) == 1


@pytest.mark.thorough
@pytest.mark.parametrize("content", [b"", b"{", None], ids=["empty", "damaged", "missing"])
def test_a_world_without_a_record_is_checked_and_extended(store, content):
    eroded(store, (50, 50))
    (record,) = records(store)
    before = record.read_bytes()
    record.unlink() if content is None else record.write_bytes(content)
    assert eroded(store, (51, 50)) == eroded("off", (51, 50))
    assert record.read_bytes() == before


@pytest.mark.thorough
def test_a_releases_eroded_world_is_extended(store):
    shutil.copytree(DATA / "store-4f9e519", store)
    with World("demo", 26879, store=store, workers=1) as world:
        world.chunk(32811, 32810, post="erode")
    assert [each.parent.name for each in records(store)] == ["e3f8fc404f3c0b225f8560cc"]


@pytest.mark.thorough
@pytest.mark.parametrize("has_record", [True, False])
def test_a_new_gpu_leaves_a_cpus_world_to_the_cpu(store, other_device, has_record):
    _, on_cpu = eroded("off", (50, 50), (51, 50))
    eroded(store, (50, 50))
    if not has_record:
        records(store)[0].unlink()
    other_device(True)
    assert eroded("off", (51, 50)) != [on_cpu]
    assert eroded(store, (51, 50)) == [on_cpu]


@pytest.mark.thorough
@pytest.mark.parametrize("has_record", [True, False])
def test_a_cpu_does_not_extend_a_gpus_world(store, other_device, has_record):
    other_device(True)
    eroded(store, (50, 50))
    if not has_record:
        records(store)[0].unlink()
    other_device(False)
    with pytest.raises(MixedArithmeticError, match="PyTorch" if has_record else "other terrain"):
        eroded(store, (51, 50))


@pytest.mark.thorough
def test_numpys_own_rounding_counts_for_mountains_alone(store, other_numpy, monkeypatch):
    for post in ("erode", "mountains"):
        eroded(store, (50, 50), post=post)
    monkeypatch.setenv(*next(iter(other_numpy.items())))
    eroded(store, (51, 50))
    with pytest.raises(MixedArithmeticError):
        eroded(store, (51, 50), post="mountains")


@pytest.mark.thorough
def test_a_job_goes_on_without_the_workers_of_another_kind(store, tmp_path, other_numpy):
    need_module("distributed")
    places = [(x, 50) for x in range(50, 56)]
    eroded(store, (50, 50), post="mountains")
    options = ("--profile", HILLS, "--seed", 9, "--post", "mountains", "--store", store, "--json")
    with (
        dask_cluster(tmp_path) as cluster,
        cluster.worker("usual", os.environ),
        cluster.worker("other", os.environ | other_numpy),
    ):
        done = run_tgen("pregen", "--rect", "50,50,55,50", "--scheduler", cluster.address, *options)
    assert json.loads(done.stdout) == {"total": 6, "generated": 5, "skipped": 1, "failed": 0}
    assert "Going on without the Dask worker" in done.stderr
    assert eroded(store, *places, post="mountains") == eroded("off", *places, post="mountains")


def test_one_of_many_creates_a_file(store):
    world, files = Identity("grid", "print", 1), Store(str(store))
    with ThreadPoolExecutor(8) as threads:
        won = list(threads.map(lambda n: files.create_file(world, "one", b"%d" % n), range(8)))
    assert sum(won) == 1
    assert files.read_file(world.key, "one") == b"%d" % won.index(True)


def estimates(tmp_path, store, x, engine):
    with World(tmp_path / "steps.toml", 1, store=store, workers=1, engine=engine) as world:
        return int(world.chunk(x, 0).values.item())


def as_released(tmp_path, store, code=RSQRT, **how):
    """Store chunk (0, 0) as a release did, with no record. Gives its value."""
    profile = guest(tmp_path, code)
    with Generator(profile, 1, **how) as generator:
        data, made = tgc.encode(generator.chunk(0, 0)), value(generator)
    Store(str(store)).write_chunk(Identity(profile.name, profile.fingerprint, 1), 0, 0, data)
    return made


def test_a_releases_world_from_the_real_cpu_stays_the_real_cpus(tmp_path, store, native):
    real = as_released(tmp_path, store, engine=native, real_cpu=True)
    assert real != ROOT
    assert estimates(tmp_path, store, 0, "wasm") == real
    for x in (1, 2):  # without a record, and with one
        with pytest.raises(MixedArithmeticError):
            estimates(tmp_path, store, x, "wasm")
        assert estimates(tmp_path, store, x, native) == real


def test_a_releases_world_that_no_emulator_can_run_goes_on(tmp_path, store, native):
    real = as_released(tmp_path, store, f"{VADDPS} {RSQRT}", engine=native, real_cpu=True)
    assert estimates(tmp_path, store, 1, native) == real


@pytest.mark.thorough
def test_a_releases_world_from_an_emulator_stays_the_emulators(tmp_path, store, engine):
    assert as_released(tmp_path, store, engine="wasm") == ROOT
    assert estimates(tmp_path, store, 1, engine) == ROOT
