import functools
import os
import platform
import sys

import pytest

from tests.dumped.programs import Program
from tgen.emulator.engines.table import ENGINES


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    """The threaded program, by its platform's name."""
    if sys.platform != "linux" or platform.machine() != "x86_64":
        pytest.skip("needs an x86 CPU and Linux")
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    return functools.cache(lambda name: Program(name, folder))


@pytest.fixture(
    scope="session",
    params=[
        "linux64",
        pytest.param("linux32", marks=pytest.mark.thorough),
        pytest.param("windows64", marks=pytest.mark.thorough),
        pytest.param("windows32", marks=pytest.mark.thorough),
    ],
)
def program(request, programs):
    return programs(request.param)


@pytest.fixture(
    scope="session", params=["linux64", pytest.param("linux32", marks=pytest.mark.thorough)]
)
def linux(request, programs):
    return programs(request.param)


@pytest.fixture(scope="session", params=["native", "wasm", "unicorn"])
def engine(request, native):
    assert request.param in ENGINES
    return request.param
