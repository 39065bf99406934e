"""Each page's examples run as written, in order, in a copy of the checkout; its links resolve."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

from tests.server import environment, wait_until
from tests.support import ROOT, need_module, need_program, unavailable
from tgen.profile.schema.spec import Spec

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOT_RUN_HERE = {
    r"pytest|^pip install|binaries\.build": "CI's own steps, which would recurse or change it",
    r"&& pip install \.$": ".ci/try-install builds, installs and runs the wheel",
    r"^apt install ": "needs root; .ci/run installs the games",
    r"^docker ": "needs an engine; tests/api/test_deployment.py runs the services' commands",
    r"-m benchmarks\.": "takes minutes, and needs a quiet machine",
}
NEEDS_THE_GAME = "--profile cubeworld"
MODULES_THAT_A_PAGE_NEEDS = {
    "erosion.md": ("torch",),
    "training.md": ("torch", "onnx", "h5py", "numba"),
}
PROFILES_THAT_THE_GUIDE_WRITES = {"my-openttd": "land.toml", "my-pyfastnoiselite": "noise.toml"}
GAMES = {"luanti": "minetestserver", "nethack": "nethack-console", "openttd": "openttd"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, text) for language, text in found if language in languages]


def commands(text):
    lines = text.replace("\\\n", "").splitlines()
    return [line for line in lines if line and not any(re.search(p, line) for p in NOT_RUN_HERE)]


class Reader:
    """Someone who follows a page. Only the port differs from what the page says."""

    def __init__(self, home):
        self.folder = home / "tgen"
        ignored = shutil.ignore_patterns(".*", "__pycache__", "node_modules", "tests")
        shutil.copytree(ROOT, self.folder, ignore=ignored)
        (home / "CubeWorld").mkdir()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.home = home
        self.env = environment(home) | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PIP_COMPILE": "0",  # which would take longer than installing
            "TGEN_PORT": str(self.port),
            "TGEN_TOKEN": "a-token",
        }

    def shell(self, command):
        command = command.replace("127.0.0.1:8000", f"127.0.0.1:{self.port}")
        command = command.replace("~/", f"{self.home}/").replace("curl ", "curl --fail ")
        return [need_program("bash"), "-c", command]

    def run(self, arguments):
        options = {"cwd": self.folder, "env": self.env, "capture_output": True, "text": True}
        return subprocess.run(arguments, **options)

    @contextmanager
    def serving(self, command):
        url = f"http://127.0.0.1:{self.port}"
        process = subprocess.Popen(
            self.shell(command), cwd=self.folder, env=self.env, process_group=0
        )

        def listening():
            assert process.poll() is None, command
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        try:
            wait_until(listening, 280)
            place = "0/0" if any(game in command for game in GAMES) else "32803/32803"
            picture = httpx.get(f"{url}/v1/chunks/{place}.png", timeout=60, trust_env=False)
            assert picture.content.startswith(b"\x89PNG")
            yield
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)
            process.wait()

    def follow(self, command, servers):
        if command.startswith("curl"):
            need_program("curl")
        for game, program in GAMES.items():
            if game in command and not Path("/usr/games", program).exists():
                unavailable(f"the program {program}")
        if "tgen serve" in command:
            servers.close()
        if NEEDS_THE_GAME in command:
            result = self.run(self.shell(command))
            assert "lacks Server.exe" in result.stdout + result.stderr, command
        elif "tgen serve" in command:
            servers.enter_context(self.serving(command))
        else:
            result = self.run(self.shell(command))
            assert result.returncode == 0, f"{command}\n{result.stderr}"


@pytest.mark.thorough
@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh", "python")], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path):
    for module in MODULES_THAT_A_PAGE_NEEDS.get(page.name, ()):
        need_module(module)
    reader = Reader(tmp_path)
    with ExitStack() as servers:
        for language, text in blocks(page, "sh", "python", "toml"):
            if language == "python":
                result = reader.run([sys.executable, "-P", "-c", text])
                assert result.returncode == 0, f"{text}\n{result.stderr}"
            elif language == "sh":
                for command in commands(text):
                    reader.follow(command, servers)
            elif page.name == "bring-your-own-generator.md":
                if begun := re.match(r'name = "(.*)"', text):
                    name = PROFILES_THAT_THE_GUIDE_WRITES[begun[1]]
                with (reader.folder / name).open("a", encoding="utf-8") as profile:
                    profile.write(text)


def test_the_profile_references_examples_make_a_valid_profile():
    examples = blocks(ROOT / "docs" / "profiles.md", "toml")
    text = "\n".join(text for _, text in examples if not text.startswith("extends"))
    assert Spec.model_validate(tomllib.loads(text)).name == "example"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page",
    [*PAGES, ROOT / "CHANGELOG.md", *ROOT.glob("binaries/*/README.md")],
    ids=lambda p: p.name,
)
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@each_page
def test_no_command_hides_in_an_indented_block(page):
    assert not re.findall(r"\n\n {4}(?:tgen|python|pip|curl) .*", page.read_text("utf-8"))


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
