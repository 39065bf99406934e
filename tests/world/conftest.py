import pytest

from tests.world.rig import GRID
from tgen.world import Service, Settings


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def open_service(store):
    """Opens services of the grid guest on this test's store, and closes them afterwards."""
    services = []

    def open_service(**settings):
        defaults = {"profile": GRID, "store": store, "workers": 1}
        services.append(Service(Settings.load(**defaults | settings)))
        return services[-1]

    yield open_service
    for service in services:
        service.close()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """One worker, for a whole module. Tests keep apart by using seeds of their own."""
    store = tmp_path_factory.mktemp("store")
    settings = Settings.load(profile=GRID, store=store, workers=1, queue=4, booted_seeds=2)
    with Service(settings) as service:
        yield service
