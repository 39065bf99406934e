"""constraints.txt, which the image installs from. `bash .ci/lock` renews it."""

import re
import subprocess

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.hosts.wheels import PROJECT
from tests.support import ROOT, need_module

EXTRAS = re.findall(r'any of "(.*)"', (ROOT / "Dockerfile").read_text())[0].split(",")
PYTHON = re.findall(r"^FROM python:([\d.]+)", (ROOT / "Dockerfile").read_text(), re.M)[-1]
LINES = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if line[0] != "#"]


def test_it_holds_exact_releases_and_no_address():
    assert [line for line in LINES if not re.fullmatch(r"[a-z0-9-]+==[\w.]+", line)] == []


def test_it_satisfies_the_project_with_every_extra_of_the_image():
    assert set(re.findall(r"EXTRAS: (\w+)", (ROOT / "docker-compose.yml").read_text())) <= {*EXTRAS}
    locked = dict(line.split("==") for line in LINES)
    image = {"sys_platform": "linux", "python_version": PYTHON}
    extras = (each for extra in EXTRAS for each in PROJECT["optional-dependencies"][extra])
    for wanted in map(Requirement, [*PROJECT["dependencies"], *extras]):
        if wanted.marker is None or wanted.marker.evaluate(image):
            release = locked.get(canonicalize_name(wanted.name))
            assert release and release in wanted.specifier, f"{wanted}: run bash .ci/lock"


@pytest.mark.thorough
def test_it_leaves_no_indirect_dependency_open():
    command = [need_module("uv").find_uv_bin(), "pip", "compile", "pyproject.toml", "--no-header"]
    command += ["--no-annotate", "--constraint", "constraints.txt", "--python-version", PYTHON]
    command += ["--python-platform", "x86_64-manylinux_2_36", *(f"--extra={e}" for e in EXTRAS)]
    assert subprocess.check_output(command, cwd=ROOT, text=True).split() == LINES
