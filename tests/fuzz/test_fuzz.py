"""The fuzzer's first cases, and what longer runs have found in the translator."""

import pytest

from tests.emulator.rig import Rig
from tests.fuzz.targets import TARGETS, outcome_of
from tgen.emulator import GuestFault, Machine

CASES = {"expressions": 500, "conditions": 300, "tgc": 100, "files": 5, "wasm": 4, "unicorn": 10}


@pytest.mark.parametrize("times", [1, pytest.param(20, marks=pytest.mark.thorough)])
@pytest.mark.parametrize("name", TARGETS)
def test_nothing_but_tgens_own_errors_comes_out(name, times):
    with TARGETS[name]() as attempt:
        outcomes = [outcome_of(attempt, case) for case in range(CASES[name] * times)]
    assert outcomes.count("refused") < 0.8 * len(outcomes)


@pytest.mark.parametrize("code", ["67fe03", "65f623", "67db13", "650fb003"])
def test_the_translator_refuses_any_operand_through_gs_or_a_16_bit_address(code):
    with Machine() as machine, pytest.raises(GuestFault) as caught:
        Rig(machine, "wasm", code=code).run()
    assert caught.value.refused


def test_the_translator_frees_the_last_x87_register():
    with Machine() as machine:  # ffree st(7); fld1; ret
        assert Rig(machine, "wasm", code="ddc7 d9e8 c3").run(returns="f64") == 1
