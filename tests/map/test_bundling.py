"""The JavaScript libraries: bundled by the build where npm works, from a CDN where it does not."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests.map.browsing import CENTRE, expect
from tests.server import serve, wait_until
from tests.support import ROOT, need_module, need_program

pytestmark = pytest.mark.thorough

need_module("hatchling")

MANIFEST = "api/tgen_api/map/package.json"
VERSIONS = json.loads((ROOT / MANIFEST).read_text())["dependencies"]
VENDOR = "tgen_api/map/static/vendor/"
CDN = "https://cdn.jsdelivr.net/npm/"
WITHOUT_NPM = {"PATH": ""}


def clone(folder):
    """What a new clone has of the files that a build reads."""
    ignored = shutil.ignore_patterns("vendor", "__pycache__")
    for name in ("api", "tgen"):
        shutil.copytree(ROOT / name, folder / name, ignore=ignored)
    for guest in (ROOT / "binaries").glob("*/"):
        if guest.is_dir():
            shutil.copytree(guest, folder / "binaries" / guest.name, ignore=ignored)
    for path in [ROOT / "pyproject.toml", ROOT / ".gitignore", *ROOT.glob("[A-Z]*")]:
        shutil.copy(path, folder)
    return folder


def build(project, target, env=None):
    command = [sys.executable, "-m", "hatchling", "build", "--target", target]
    environment = os.environ | (env or {})
    return subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)


def built(project, target, env=None):
    result = build(project, target, env)
    assert result.returncode == 0, result.stderr
    return project / result.stderr.split()[-1]


def libraries_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if name.startswith(VENDOR)]
        return {name.removeprefix(VENDOR): archive.read(name) for name in names}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    need_program("npm")
    return clone(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module")
def libraries(project):
    return libraries_in(built(project, "wheel"))


@pytest.fixture(scope="module")
def server_without_npm(tmp_path_factory, hills):
    folder = clone(tmp_path_factory.mktemp("without-npm"))
    wheel = built(folder, "wheel", WITHOUT_NPM)
    assert libraries_in(wheel) == {}
    shutil.unpack_archive(wheel, folder / "installed", "zip")
    env = {"PYTHONPATH": str(folder / "installed"), "PYTHONSAFEPATH": "1"}
    with serve(folder / "server", "--profile", hills, "--workers", 1, env=env) as server:
        yield server


def cdn_of(files):
    """Answers in the CDN's place."""

    def answer(route):
        name = route.request.url.removeprefix(CDN)
        kind = "text/css" if name.endswith(".css") else "text/javascript"
        headers = {"Access-Control-Allow-Origin": "*"}
        route.fulfill(body=files[name], content_type=kind, headers=headers)

    return answer


def test_a_wheel_has_the_pinned_versions_and_their_licences(libraries):
    leaflet, three = (f"{name}@{VERSIONS[name]}" for name in ("leaflet", "three"))
    assert (
        f"Leaflet {VERSIONS['leaflet']}".encode() in libraries[f"{leaflet}/dist/leaflet-src.esm.js"]
    )
    revision = VERSIONS["three"].split(".")[1]
    assert f"REVISION = '{revision}'".encode() in libraries[f"{three}/build/three.core.js"]
    assert {f"{leaflet}/LICENSE", f"{three}/LICENSE"} <= set(libraries)


def test_a_source_distribution_carries_them_to_a_machine_without_npm(project, libraries, tmp_path):
    with tarfile.open(built(project, "sdist")) as archive:
        archive.extractall(tmp_path, filter="data")
    [unpacked] = tmp_path.iterdir()

    assert libraries_in(built(unpacked, "wheel", WITHOUT_NPM)) == libraries


def test_an_editable_install_gets_them(project, libraries):
    shutil.rmtree(project / "api" / VENDOR)

    built(project, "wheel:editable")

    assert {name: (project / "api" / VENDOR / name).read_bytes() for name in libraries} == libraries


def test_a_file_that_is_not_the_pinned_one_stops_the_build(tmp_path):
    need_program("npm")
    manifest = clone(tmp_path) / MANIFEST
    manifest.write_text(manifest.read_text().replace("sha384-", "sha384-A", 1))

    result = build(tmp_path, "wheel")

    assert result.returncode != 0 and "differs from the one pinned" in result.stderr


def test_a_source_that_lacks_a_guest_file_stops_the_build(tmp_path):
    (clone(tmp_path) / "binaries/runtime/runtime.dll").unlink()

    result = build(tmp_path, "wheel", WITHOUT_NPM)

    assert result.returncode != 0 and "lacks /binaries/runtime/runtime.dll" in result.stderr


def test_without_npm_the_page_works_from_the_cdn(server_without_npm, libraries, visit):
    map = visit(server_without_npm.url, cdn=cdn_of(libraries))
    map.page.mouse.click(*CENTRE)
    map.wait_for_3d()

    loaded = {url.removeprefix(CDN) for url in map.requests if url.startswith(CDN)}
    assert loaded == {name for name in libraries if re.match(r"(leaflet|three|zstddec)@.*s$", name)}


def test_a_script_that_the_cdn_altered_is_not_run(server_without_npm, libraries, visit):
    altered = {name: data + b"\nwindow.altered = true" for name, data in libraries.items()}

    map = visit(server_without_npm.url, cdn=cdn_of(altered), settle=False)

    map.expect_error("integrity")
    expect(map.page.get_by_role("alert")).to_contain_text("install tgen again with npm")
    assert map.page.evaluate("window.altered") is None
    assert len(map.problems) == 2


def altering(libraries, ending):
    changed = {name: data + b"\n/**/" for name, data in libraries.items() if name.endswith(ending)}
    assert len(changed) == 1
    return libraries | changed


@pytest.mark.parametrize("altered", [None, "three.core.js", "zstddec.mjs"])
def test_the_3d_page_works_from_the_cdn_and_uses_no_altered_file(
    server_without_npm, libraries, visit, altered
):
    files = altering(libraries, altered) if altered else libraries
    map = visit(server_without_npm.url, "zoom=3&preview=0", cdn=cdn_of(files))

    map.page.goto(f"{map.url}3d")

    if altered:
        map.expect_error(altered)
        map.expect_error("ERR_FAILED")
        expect(map.page.get_by_role("alert")).to_contain_text("scripts did not load")
    else:
        wait_until(lambda: map.page.evaluate("window.land?.pieces.length"))


@pytest.mark.parametrize("is_altered", [False, True])
def test_tgc_js_checks_its_decoder(server_without_npm, libraries, visit, is_altered):
    files = altering(libraries, "zstddec.mjs") if is_altered else libraries
    map = visit(server_without_npm.url, cdn=cdn_of(files))
    map.expect_error("zstddec")
    map.expect_error("ERR_FAILED")
    map.page.goto(f"{map.url}healthz")
    map.expect_error("404")  # Its icon.

    height = map.page.evaluate("""async () => {
        const { decode } = await import("/v1/tgc.js").catch(() => ({}));
        const bytes = await (await fetch("/v1/chunks/0/0.tgc")).arrayBuffer();
        return decode ? decode(bytes).heightAt(5, 7) : "refused";
    }""")

    heights = server_without_npm.client.get("/v1/chunks/0/0").json()["heights"]
    assert height == ("refused" if is_altered else heights[7][5])
