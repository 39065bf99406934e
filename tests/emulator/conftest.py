import pytest

from tests.emulator.rig import Rig
from tgen.emulator import Machine


@pytest.fixture
def machine():
    with Machine() as machine:
        yield machine


@pytest.fixture
def rig(machine, engine):
    return lambda *shims, code=None: Rig(machine, engine, *shims, code=code)


@pytest.fixture
def no_replay(monkeypatch):
    monkeypatch.setattr("tgen.emulator.journal._REPLAY_SECONDS", 0)
