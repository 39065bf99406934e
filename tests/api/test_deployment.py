"""The Dockerfile and docker-compose.yml, as far as they can be tested with no Docker engine.

Compose resolves the file, and each service's command then runs here, on loopback, with temporary
folders in the places of its volumes.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from tests.api.checks import free_port, stored_files
from tests.api.grid import GRID, grid_values
from tests.server import running, wait_until
from tests.support import ROOT, need_module, unavailable
from tgen.formats import tgc

pytestmark = pytest.mark.thorough

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
PLAIN_ENVIRONMENT = {name: value for name, value in os.environ.items() if "TGEN_" not in name}


def instruction(name):
    """The arguments of the image's last instruction of that name."""
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)[-1]


def compose_services(**variables):
    for compose in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(compose[0]) and not subprocess.run([*compose, "version"]).returncode:
            options = ["--env-file", os.devnull, "--profile", "*", "config", "--format", "json"]
            env = PLAIN_ENVIRONMENT | variables
            return json.loads(subprocess.check_output(compose + options, cwd=ROOT, env=env))[
                "services"
            ]
    return unavailable("Docker Compose")


@pytest.fixture(scope="module")
def services():
    return compose_services(
        TGEN_PROFILE=str(GRID),
        TGEN_WORKERS="1",
        TGEN_ALLOWED_HOSTS="maps.test",
        TGEN_AREA="--rect 1,1,2,2",
        TGEN_GPU_AREA="--rect 5,5,5,5",
        TGEN_CLUSTER_AREA="--center 9,9 --radius 1",
        TGEN_CLUSTER_HOST="127.0.0.1",
        TGEN_CLUSTER_INTERFACE="lo" if sys.platform == "linux" else "lo0",
        TGEN_CLUSTER_PORT=str(free_port()),
    )


def outside_docker(service, folder):
    """The environment that the image and Compose would give a service, moved into `folder`."""
    env = dict(pair.split("=") for pair in instruction("ENV").split()) | service["environment"]
    for volume in service["volumes"]:
        (name,) = [name for name, value in env.items() if value == volume["target"]]
        env[name] = str(folder / volume["target"].lstrip("/"))
        Path(env[name]).mkdir(exist_ok=True)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    here = {"TGEN_HOST": "127.0.0.1", "TGEN_PORT": "0", "PATH": path}
    return PLAIN_ENVIRONMENT | env | here


def run(service, folder, **env):
    env = outside_docker(service, folder) | env
    return subprocess.run(service["command"], env=env, capture_output=True, text=True, timeout=240)


def test_by_default_the_api_and_a_pregeneration_share_volumes_and_only_loopback_is_published():
    services = compose_services()
    assert {name for name in services if not services[name].get("profiles")} == {"api", "pregen"}
    published = [port for each in services.values() for port in each.get("ports", [])]
    assert [(port["host_ip"], port["target"]) for port in published] == [("127.0.0.1", 8000)]
    for service in services.values():
        volumes = {(Path(v["source"]).name, v.get("read_only", False)) for v in service["volumes"]}
        assert volumes == {("store", False), ("binaries", True), ("dumps", False)}


def test_the_image_does_not_run_as_root():
    assert instruction("USER") == "$UID"
    assert "ARG UID=1000" in DOCKERFILE
    assert {service["build"]["args"]["UID"] for service in compose_services().values()} == {"1000"}


def test_the_api_is_healthy_and_serves_what_the_pregeneration_stores(services, tmp_path):
    def health_check(port):
        command = json.loads(instruction("HEALTHCHECK").partition("CMD")[2])
        return subprocess.run(command, env=env | {"TGEN_PORT": str(port)}).returncode

    assert services["api"]["command"] == json.loads(instruction("CMD"))
    env = outside_docker(services["api"], tmp_path)
    with running(services["api"]["command"], tmp_path, env) as server:
        assert health_check(urlsplit(server.url).port) == 0
        for host, status in {"api:8000": 200, "maps.test": 200, "other.test": 421}.items():
            assert server.client.get("/healthz", headers={"Host": host}).status_code == status
        pregen = run(services["pregen"], tmp_path)
        assert pregen.returncode == 0, pregen.stderr
        assert len(stored_files(server)) == 4
        assert server.client.get("/v1/chunks/2/1").json()["values"] == grid_values(2, 1)
        assert server.metric("tgen_chunks_generated_total") == 0
        assert server.operator.get("/v1/jobs").json()["jobs"][0]["state"] == "done"
    assert health_check(urlsplit(server.url).port) == 1


def test_the_clusters_three_commands_fill_the_store(services, tmp_path):
    need_module("distributed")

    def listening(process):
        family = [process, *process.children(recursive=True)]
        return {c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"}

    with ExitStack() as stack:
        daemons = []
        for name in ("scheduler", "worker"):
            env = outside_docker(services[name], tmp_path)
            daemon = stack.enter_context(
                psutil.Popen(services[name]["command"], env=env, cwd=tmp_path)
            )
            stack.callback(daemon.terminate)
            daemons.append(daemon)
        wait_until(lambda: listening(daemons[0]))
        job = run(services["cluster-pregen"], tmp_path)
        assert job.returncode == 0, job.stderr
        assert [listening(daemon) for daemon in daemons] == [{"127.0.0.1"}] * 2
    chunks = [tgc.decode(file.read_bytes()) for file in tmp_path.rglob("*.tgc")]
    assert len(chunks) == 9
    assert all(chunk.values.tolist() == grid_values(chunk.x, chunk.y) for chunk in chunks)


def test_the_gpu_command_refuses_to_run_without_one_and_erodes_on_the_cpu_if_told(
    services, tmp_path
):
    refused = run(services["gpu-pregen"], tmp_path, CUDA_VISIBLE_DEVICES="")
    assert refused.returncode == 1
    assert re.search("cuda|gpu", refused.stderr, re.IGNORECASE)
    eroded = run(services["gpu-pregen"], tmp_path, TGEN_DEVICE="cpu")
    assert eroded.returncode == 0, eroded.stderr
    assert len(list(tmp_path.rglob("5_5.tgc"))) == 2
