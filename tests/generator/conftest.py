import shutil

import pytest

from tests.generator.support import make_game
from tests.support import GUESTS


@pytest.fixture
def write_profile(tmp_path):
    """Write grid.toml beside its guest, with each (old, new) replaced and `extra` added."""
    shutil.copy(GUESTS / "grid" / "grid.dll", tmp_path)

    def write(*changes, extra="", name="world.toml"):
        text = (GUESTS / "grid" / "grid.toml").read_text()
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / name).write_text(text + extra, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def game(tmp_path):
    return make_game(tmp_path / "My Games" / "cube #1", "later")
