"""The Dockerfile, built and run by Buildah.

No registry of images is needed: Debian 12 from mmdebstrap stands in for Python's own image.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.server import running
from tests.support import ROOT, need_program, unavailable
from tgen import formats
from tgen.generator import Generator, builtin_profiles, load_profile

pytestmark = [pytest.mark.thorough, pytest.mark.timeout(1500)]

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
    return done.stdout.strip()


def stand_in_system(folder):
    """With this machine's mirror and certificates, so that it reaches what this machine does."""
    sources = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Codename: bookworm")
    options = ["--variant=apt", "--include=passwd,python3-pip,python-is-python3"]
    # Every file is copied once for each stage, so those that no program reads are left out.
    options += [f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "locale", "man")]
    options += ["--dpkgopt=force-unsafe-io", "--skip=chroot/mount"]
    run(need_program("mmdebstrap"), *options, "bookworm", folder, *sources.split()[:1])
    (folder / "usr/lib/python3.11/EXTERNALLY-MANAGED").unlink()
    (folder / "etc/pip.conf").write_text("[install]\ncompile = no\n")
    shutil.copy(CERTIFICATES, folder / "etc/ssl/host.crt")


@pytest.fixture
def buildah(tmp_path, monkeypatch):
    if os.name != "posix" or os.getuid():
        unavailable("root, to build an image")
    monkeypatch.setenv("BUILDAH_ISOLATION", "chroot")
    places = ["--root", str(tmp_path / "images"), "--runroot", str(tmp_path / "running")]
    command = [need_program("buildah"), "--storage-driver", "vfs", *places]
    base = run(*command, "from", "scratch")
    stand_in_system(Path(run(*command, "mount", base)))
    trust = [f"--env={name}=/etc/ssl/host.crt" for name in ("PIP_CERT", "NODE_EXTRA_CA_CERTS")]
    run(*command, "config", *trust, "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin", base)
    name = re.findall(r"^FROM (\S+)", (ROOT / "Dockerfile").read_text(), re.M)[0]
    run(*command, "commit", "--rm", base, name)
    yield command
    shutil.rmtree(tmp_path / "images")


def test_the_image_serves_a_chunk_and_its_pages(buildah, tmp_path):
    run(*buildah, "build", "--pull-never", "--format", "docker", "--tag", "tgen", ROOT)
    config = json.loads(run(*buildah, "inspect", "--type", "image", "tgen"))["Docker"]["config"]
    container = run(*buildah, "from", "--pull-never", "tgen")
    (guests,) = Path(run(*buildah, "mount", container)).glob("usr/local/lib/*/*/tgen/_binaries")
    assert {file.parent.name for file in guests.glob("*/*.toml")} == set(builtin_profiles())

    # It shares this machine's network, so it must stay on loopback.
    inside = [*buildah, "run", "--env=TGEN_HOST=127.0.0.1", "--env=TGEN_WORKERS=1"]
    assert run(*inside, container, "id", "-u") == "1000"
    frozen = run(*inside, container, "pip", "freeze", "--path", "/" + "/".join(guests.parts[-7:-2]))
    installed = {line.lower().replace("_", "-") for line in frozen.splitlines() if "==" in line}
    assert len(installed) > 20 and installed <= set((ROOT / "constraints.txt").read_text().split())
    command = [*inside, "--env=TGEN_PORT=0", container, *config["Cmd"]]
    with running(command, tmp_path, os.environ) as server:
        with Generator(load_profile("demo"), 26879) as generator:
            expected = formats.encode(generator.chunk(32803, 32803), "tgc")
        assert server.client.get("/v1/chunks/32803/32803.tgc").content == expected
        for page in ("/", "/docs"):
            library = re.findall(r'static/vendor/[^"]+\.js', server.client.get(page).text)[0]
            assert server.client.get(f"/{library}").status_code == 200
        port = f"--env=TGEN_PORT={server.url.rpartition(':')[2]}"
        run(*inside, port, container, *config["Healthcheck"]["Test"][1:])
