"""pip finds a wheel of every dependency, on each computer and Python that tgen claims."""

import pytest

from tests.hosts.wheels import ARM_LINUX, PYTHONS, WINDOWS, mac, requirements, uv

OLDEST, NEWEST = PYTHONS[0], PYTHONS[-1]
# Each, and the newest Python on which it can erode.
COMPUTERS = {
    "Windows": (WINDOWS, "3.14"),
    "Linux on Arm": (ARM_LINUX, "3.14"),
    "Intel Mac, 10.15": (mac("x86_64", "10.15", "19.6.0"), None),
    "Intel Mac, 13": (mac("x86_64", "13.0", "22.1.0"), "3.13"),
    "Intel Mac, 15": (mac("x86_64", "15.0", "24.0.0"), "3.13"),
    "Arm Mac, 11": (mac("arm64", "11.0", "20.1.0"), None),
    "Arm Mac, 12": (mac("arm64", "12.0", "21.1.0"), None),
    "Arm Mac, 13": (mac("arm64", "13.0", "22.1.0"), "3.13"),
    "Arm Mac, 14": (mac("arm64", "14.0", "23.0.0"), "3.14"),
}


@pytest.mark.parametrize(("computer", "newest"), COMPUTERS.values(), ids=COMPUTERS)
def test_onnx_runtime_is_asked_for_once_where_it_has_a_wheel(computer, newest):
    for python in PYTHONS:
        asked = [each for each in requirements(computer, python) if "onnxruntime" in each]
        assert len(asked) == (python <= (newest or "")), python


@pytest.mark.thorough
@pytest.mark.parametrize(("computer", "newest"), COMPUTERS.values(), ids=COMPUTERS)
def test_every_dependency_has_a_wheel(computer, newest):
    for python in {OLDEST, newest or OLDEST, NEWEST}:
        assert "unicorn==" in uv(computer, python, "compile", "--no-header"), python
