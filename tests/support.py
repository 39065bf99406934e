"""What tests in every folder share."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
GUESTS = ROOT / "tests" / "guests"
DATA = ROOT / "tests" / "data"
TGEN = [sys.executable, "-m", "tgen"]


def unavailable(what):
    """Skip for a user; fail in CI, which installs everything."""
    if os.environ.get("CI"):
        pytest.fail(f"CI lacks {what}")
    pytest.skip(f"needs {what}", allow_module_level=True)


def need_module(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        unavailable(f"the Python package {name}")


def need_program(name):
    return shutil.which(name) or unavailable(f"the program {name}")


def run_tgen(*arguments, **options):
    """Run the real command in its own process."""
    command = [*TGEN, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
