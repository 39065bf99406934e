"""Options and 64-bit seeds, from each way in as far as the guest, and back out in JSON."""

import json
import struct

import pytest

import tgen
from tests.api.checks import problem
from tests.generator.support import steps_profile
from tests.server import serve, wait_until
from tests.support import run_tgen
from tests.world.rig import GRID
from tgen.errors import InputError
from tgen.world import Service, Settings
from tgen.world.samples import sample_areas

WIDE = -(2**62) - 3
"""As a double it would lose its last bits."""
PROFILE = """
[world]
seed_bits = 64
[options]
floor = { default = 3, min = 1, max = 9, description = "The lowest ground" }
version = { default = "1.20", choices = { "1.18" = 22, "1.20" = 25 } }
[[generate]]
call = "record"
args = ["floor", "version", "f32(0)", "f64(0)", "i64(seed)"]
"""


def expected(floor, version, seed):
    """The guest shows its arguments, and the seed as its high and its low half."""
    return [floor, version, 0, 0, *struct.unpack(">iI", struct.pack(">q", seed))]


def seen(values):
    return [value for row in values for value in row][:6]


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    return steps_profile(tmp_path_factory.mktemp("options"), PROFILE)


@pytest.fixture(scope="module")
def server(profile):
    given = ["--profile", profile, "--profile", GRID, "--seed=-1", "--option", "floor=5"]
    with serve(profile.parent, *given, "--workers", 1) as running:
        yield running


@pytest.mark.thorough
def test_the_servers_own_choices_are_the_defaults(server):
    served = server.client.get("/v1/profiles").json()
    wide, narrow = served["profiles"]
    assert [each["default_seed"] for each in (served, wide, narrow)] == ["-1", "-1", 2**32 - 1]
    assert (wide["seed_bits"], narrow["seed_bits"], narrow["options"]) == (64, 32, [])
    assert [tuple(option.values()) for option in wide["options"]] == [
        ("floor", "The lowest ground", "integer", 5, 1, 9, None),
        ("version", "", "choice", "1.20", None, None, ["1.18", "1.20"]),
    ]
    assert seen(server.client.get("/v1/chunks/1/1").json()["values"]) == expected(5, 25, -1)


@pytest.mark.parametrize("ending", ["", ".json"])
@pytest.mark.parametrize("seed", [WIDE, WIDE + 2**64])
def test_a_request_chooses(server, ending, seed):
    chunk = server.client.get(f"/v1/chunks/1/1{ending}?seed={seed}&option.version=1.18").json()
    assert seen(chunk["values"]) == expected(5, 22, WIDE)


@pytest.mark.parametrize("path", ["chunks/1/1", "chunks/1/1.png", "tiles/16/1/1.png"])
@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("option.floor=10", "from 1 to 9"),
        ("option.flor=2", "floor"),
        ("option.version=2", "not a choice"),
        ("profile=grid&option.floor=2", "It has none"),
        (f"profile=grid&seed={WIDE}", "32 bits"),
    ],
)
def test_a_wrong_choice_is_named(server, path, query, words):
    assert words in problem(server.client.get(f"/v1/{path}?{query}"), 422)["detail"]


def test_jobs_dumps_and_the_store_keep_the_choices(server):
    world = {"seed": str(WIDE), "options": {"floor": 8}}
    named = {"seed": str(WIDE), "options": {"floor": 8, "version": "1.20"}}.items()
    job = server.operator.post("/v1/jobs", json={**world, "rect": [7, 7, 8, 7]}).json()
    dump = server.operator.post("/v1/debug/dumps", json={**world, "x": 7, "y": 7}).json()
    wait_until(lambda: server.operator.get(f"/v1/jobs/{job['id']}").json()["state"] == "done")
    made = server.metric("tgen_chunks_generated_total")
    chunk = server.client.get(f"/v1/chunks/8/7?seed={WIDE}&option.floor=8.0").json()
    assert seen(chunk["values"]) == expected(8, 25, WIDE)
    assert server.metric("tgen_chunks_generated_total") == made

    def listed(command, name):
        result = run_tgen(command, "list", "--json", "--store", server.folder / "store")
        return json.loads(result.stdout)[name]

    assert all(named <= each.items() for each in (job, dump, *listed("jobs", "jobs")))
    assert any(named <= each.items() for each in listed("store", "worlds"))


def test_python_and_the_command_line_choose(profile, tmp_path):
    with tgen.World(profile, -2, options={"version": "1.18"}, store="off") as world:
        assert (world.seed, world.options) == (-2, {"floor": 3, "version": "1.18"})
        assert seen(world.chunk(0, 0).values) == expected(3, 22, -2)
    file = tmp_path / "chunk.json"
    run_tgen(
        "chunk", 0, 0, "-o", file, "--profile", profile, "--seed", 2**32 - 2, "--option=floor=1"
    )
    assert seen(json.loads(file.read_text())["values"]) == expected(1, 25, 2**32 - 2)


def test_training_samples_the_worlds_that_follow_a_wide_seed(profile):
    with Service(Settings.load(profile=profile, seed=WIDE, store="off")) as service:
        sampled = sample_areas(service, service.world().profile.name, 16, 8, for_testing=True)
        assert [world.seed for world, _ in sampled] == [WIDE + 1, WIDE + 3]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"seed": 2**32}, "32 bits"),
        ({"seed": 2**64 - 1}, "32 bits"),
        ({"options": {"floor": 1}}, "no option 'floor'"),
    ],
)
def test_a_world_refuses_what_its_profile_does_not_take(given, words):
    with pytest.raises(InputError, match=words):
        tgen.World(GRID, **given)
