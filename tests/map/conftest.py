import os
import shutil

import pytest

from tests.levels.castle import PROFILE as CASTLE
from tests.map.browsing import DESKTOP, Visit, need_libraries
from tests.map.worlds import HOSTILE, hills_profile, landmark_chunk, put_in_store, wide_profile
from tests.server import serve
from tests.support import GUESTS, need_module, unavailable

SUB_PATH = "/games/tgen"
QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    # WebGL without a GPU.
    "--enable-unsafe-swiftshader",
]


@pytest.fixture(scope="package")
def hills(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    return hills_profile(folder, 32, name="hills", description=HOSTILE, home=[100, 200])


@pytest.fixture(scope="package")
def server(tmp_path_factory, hills):
    """Serves hills and other profiles under a sub-path. Its store starts with the landmark."""
    folder = tmp_path_factory.mktemp("server")
    put_in_store(folder, hills, landmark_chunk())
    guests = [GUESTS / name / f"{name}.toml" for name in ("grid", "voxels")]
    profiles = [hills, "demo", *guests, wide_profile(folder), CASTLE]
    arguments = [*(word for each in profiles for word in ("--profile", each)), "--workers", 2]
    with serve(folder, *arguments, env={"TGEN_ROOT_PATH": SUB_PATH}) as server:
        assert server.url.endswith(SUB_PATH)
        yield server


@pytest.fixture(scope="package")
def browser():
    playwright = need_module("playwright.sync_api")
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None) or unavailable("Chromium")
    need_libraries()
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET_BROWSER)


@pytest.fixture(scope="package")
def desktop(browser):
    """Visits are tabs of one window, which costs a third less than a window each."""
    window = browser.new_context(reduced_motion="reduce", **DESKTOP)
    window.new_page()  # keeps it open
    return window


@pytest.fixture
def visit(browser, desktop):
    """Opens maps. The test fails if one logs an error, or asks for anything outside its folder."""
    visits = []

    def open_map(url, fragment="", device=None, **options):
        window = browser.new_context(reduced_motion="reduce", **device) if device else desktop
        visits.append(Visit(window, url, **options))
        return visits[-1].open(fragment)

    yield open_map
    for each in visits:
        each.page.close()
    assert [problem for each in visits for problem in each.unexpected()] == []
