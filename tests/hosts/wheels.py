"""tgen's wheel, and its dependencies as pip would choose them on another kind of computer."""

import os
import subprocess
import sys
import tomllib
from typing import NamedTuple

from packaging.requirements import Requirement

from tests.support import ROOT, need_module

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
_PYTHON = "Programming Language :: Python :: "
PYTHONS = [each.removeprefix(_PYTHON) for each in PROJECT["classifiers"] if _PYTHON in each]


class Computer(NamedTuple):
    target: str
    """uv's name for it."""
    platform: str
    machine: str
    macos: str = ""
    kernel: str = ""


def mac(machine, macos, darwin):
    target = f"{machine.replace('arm64', 'aarch64')}-apple-darwin"
    return Computer(target, "darwin", machine, macos, f"Darwin Kernel Version {darwin}: Mon Jan 1")


WINDOWS = Computer("x86_64-pc-windows-msvc", "win32", "AMD64", kernel="10.0.19045")
ARM_LINUX = Computer("aarch64-manylinux_2_28", "linux", "aarch64", kernel="#1 SMP Debian 6.1.0-1")


def requirements(computer, python):
    """Markers are settled here, since uv cannot be told a kernel's version."""
    facts = {
        "sys_platform": computer.platform,
        "platform_machine": computer.machine,
        "platform_version": computer.kernel,
        "python_version": python,
    }
    return [
        f"{each.name}{each.specifier}"
        for each in map(Requirement, PROJECT["dependencies"])
        if each.marker is None or each.marker.evaluate(facts)
    ]


def uv(computer, python, *arguments, leave_out=()):
    """Run a `uv pip` command that reads the requirements from its input, with wheels alone."""
    command = [need_module("uv").find_uv_bin(), "pip", *arguments, "-", "--quiet"]
    command += ["--only-binary", ":all:", "--python", sys.executable]
    command += ["--python-platform", computer.target, "--python-version", python]
    wanted = (each for each in requirements(computer, python) if not each.startswith(leave_out))
    variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": computer.macos or "13.0"}
    done = subprocess.run(
        command, input="\n".join(wanted), env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def build_wheel(folder):
    need_module("hatchling")
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", folder]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = folder.glob("*.whl")
    return wheel
