import os
import platform
import signal
import sys
from functools import partial

import pytest

from tests.support import unavailable

GAME_FOLDER_VARIABLE = "TGEN_GAME"


@pytest.fixture(scope="session", autouse=True)
def _private_folders(tmp_path_factory):
    """Keep the user's own settings, store and dumps out of the tests."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("TGEN_") and name != GAME_FOLDER_VARIABLE:
                patch.delenv(name)
        # Without cached bytecode, each of the many commands and workers takes twice as long.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        # Otherwise a PE file holds the time, and no two builds of a test's guest are alike.
        patch.setenv("SOURCE_DATE_EPOCH", "1700000000")
        patch.setenv("XDG_DATA_HOME", str(home))
        patch.setenv("TGEN_UNPACKED", str(home / "unpacked"))
        patch.setenv("TGEN_STORE", str(home / "store"))
        patch.setenv("TGEN_DUMPS", str(home / "dumps"))
        yield


@pytest.fixture(scope="session", autouse=True)
def _interruptible():
    """A shell's background job ignores SIGINT, and so would every command that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def native():
    """The native engine's name, where this machine can run it."""
    from tgen.emulator import choose_engine

    if sys.platform != "linux" or platform.machine() != "x86_64":
        pytest.skip("needs an x86 CPU and Linux")
    choice = choose_engine("auto")
    if choice.name != "native":
        unavailable(f"the native engine ({choice.reason})")
    return "native"


@pytest.fixture(scope="session", params=["unicorn", "wasm", "native"])
def engine(request):
    return request.getfixturevalue("native") if request.param == "native" else request.param


@pytest.fixture(scope="session")
def luanti_game(tmp_path_factory, native):
    """Call it for a game folder with Luanti's dump of v7, and of any other map generators given."""
    from tests.games.luanti import captured

    folder = tmp_path_factory.getbasetemp()
    return partial(captured, folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder)
