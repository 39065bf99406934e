"""A World in a program that forks, ends its main thread, or has odd things round it."""

import os
import subprocess
import sys

import pytest

from tests.api.grid import grid_values
from tests.generator.support import steps_profile
from tests.server import wait_until
from tests.support import run_tgen
from tests.world.rig import GRID, chunk_files, process_id, run_forking_script
from tgen import formats


def run_script(script, folder, **variables):
    command = [sys.executable, "-c", f"import tgen\nGRID = {str(GRID)!r}\n{script}"]
    env = os.environ | {"TGEN_STORE": "off", "TGEN_WORKERS": "1"} | variables
    return subprocess.run(command, capture_output=True, text=True, cwd=folder, env=env, timeout=90)


@pytest.mark.thorough
def test_worlds_work_on_both_sides_of_a_fork(store):
    run_forking_script(store)
    assert {"50_50", "51_50", "52_50", "53_50"} <= {file.stem for file in chunk_files(store)}


def test_a_world_outlives_the_main_thread(tmp_path):
    script = """
import threading
world = tgen.World(GRID)
world.chunk(0, 0)
def late():
    threading.main_thread().join()
    print(world.chunk(3, 4).y)
threading.Thread(target=late).start()
"""
    assert run_script(script, tmp_path, TGEN_STORE=str(tmp_path)).stdout == "4\n"


def test_a_futures_callback_may_ask_for_more(service):
    world, asked = service.world(), []
    first = world.run(process_id)
    first.add_done_callback(lambda _: asked.append(world.chunk(6, 7).y))
    assert wait_until(lambda: asked) == [7]


@pytest.mark.thorough
@pytest.mark.parametrize("noise", ["print('hello', flush=True)", "print('x' * 200_000, end='')"])
def test_what_python_prints_as_a_worker_starts_does_no_harm(tmp_path, noise):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(noise)
    script = "print(tgen.World(GRID).chunk(3, 4).values.tolist())"
    result = run_script(
        script, tmp_path, PYTHONPATH=os.pathsep.join([f"{tmp_path}/site", *sys.path])
    )
    assert result.stdout.endswith(f"{grid_values(3, 4)}\n")
    assert "replaced" not in result.stderr and "memory" not in result.stderr


def test_workers_import_from_the_current_folder_only_what_the_user_runs(tmp_path):
    (tmp_path / "mine.py").write_text("def seed_of(profile, seed): return seed")
    script = """
import mine
world = tgen.World(GRID, 7)
for name in ("sitecustomize", "numpy", "random"):
    open(f"{name}.py", "w").write("open('imported', 'w'); raise SystemExit(9)")
print(world.chunk(3, 4).y, world.run(mine.seed_of).result())
"""
    assert run_script(script, tmp_path).stdout == "4 7\n"
    assert not (tmp_path / "imported").exists()


@pytest.mark.parametrize(("pinned", "asked"), [("unicorn", "native"), ("native", "unicorn")])
@pytest.mark.thorough
def test_an_override_never_changes_what_a_pinned_world_serves(tmp_path, native, pinned, asked):
    """The guest asks for the CPU's family, which a pin to `native` takes from the real one."""

    def chunk(name, top, *options):
        (tmp_path / name).mkdir()
        profile = steps_profile(tmp_path / name, '[[generate]]\ncall = "engine"', top=top)
        output = tmp_path / name / "chunk.tgc"
        done = run_tgen(
            "chunk", 0, 0, "-o", output, "--profile", profile, "--store", "off", *options
        )
        return formats.load(output), done.stderr, profile

    own, other = (chunk(engine, f'engine = "{engine}"')[0] for engine in (pinned, asked))
    served, log, profile = chunk("pinned", f'engine = "{pinned}"', "--engine", asked)
    assert served == own != other
    notice = f"the profile pins it, so --engine {asked} does not apply"
    assert notice in log
    assert notice in run_tgen("verify", "--profile", profile, "--engine", asked).stdout
    assert run_tgen("dump", 0, 0, "-o", tmp_path / "d.dmp", "--profile", profile).returncode == 0
