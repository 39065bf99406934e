import pytest

from tests.api.grid import GRID, HILLS
from tests.server import serve


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared, so each test that counts generations asks for chunks or a seed of its own."""
    profiles = ["--profile", GRID, "--profile", HILLS, "--profile", "demo"]
    with serve(tmp_path_factory.mktemp("server"), *profiles, "--workers", 2) as running:
        yield running
    assert "Traceback" not in running.log
