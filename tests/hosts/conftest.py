import os
import shutil
import subprocess

import pytest

from tests.hosts.pythons import Arm, Windows
from tests.hosts.wheels import build_wheel


class Host:
    """tgen's wheel, installed for another kind of computer."""

    def __init__(self, python, installed, folder):
        self.python, self.folder, self.spell = python, folder, python.spell
        self.variables = os.environ | python.variables(installed)
        self.variables |= {
            "TGEN_STORE": self.spell(folder / "store"),
            "TGEN_DUMPS": self.spell(folder / "dumps"),
            "TGEN_JOBS": self.spell(folder / "jobs.sqlite"),
            "XDG_CACHE_HOME": str(folder / "cache"),
            "TGEN_WORKERS": "1",
            "TGEN_TIMEOUT": "200",
        }

    def run(self, *arguments, status=0):
        command = [*self.python.command, *map(str, arguments)]
        options = {"cwd": self.folder, "env": self.variables, "input": b"", "timeout": 280}
        done = subprocess.run(command, capture_output=True, **options)
        text = (done.stdout + done.stderr).decode("latin-1").replace("\r\n", "\n")
        assert done.returncode == status, text
        return text

    def tgen(self, *arguments, status=0):
        return self.run("-m", "tgen", *arguments, status=status)


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    shutil.unpack_archive(build_wheel(folder), folder / "installed", "zip")
    Arm.compile(folder / "installed")
    return folder / "installed"


@pytest.fixture(params=[Windows, Arm], ids=["windows", "arm"])
def host(request, installed, tmp_path):
    python = request.param()
    # A space and an accent, as in many users' own folders.
    (folder := tmp_path / "Zoë's worlds").mkdir()
    with python.started():
        yield Host(python, installed, folder)
