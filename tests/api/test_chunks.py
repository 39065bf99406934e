import io
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from tests.api.checks import problem, stored_files
from tests.api.grid import ABORT, BAD_POINTER, FAULTING_SEED, GRID, NULL_WRITE, SLOW, grid_values
from tests.support import need_module, run_tgen
from tgen.formats import FORMATS, tgc


@pytest.mark.parametrize("extension", ["", ".json"])
def test_json_is_the_default_and_holds_the_guests_numbers(server, extension):
    response = server.client.get(f"/v1/chunks/300/7{extension}")
    assert response.headers["content-type"] == "application/json"
    chunk = response.json()
    assert (chunk["x"], chunk["y"], chunk["size"]) == (300, 7, 16)
    assert chunk["values"] == grid_values(300, 7)
    assert np.shape(chunk["heights"]) == np.shape(chunk["surface"]["type"]) == (16, 16)


def test_npz_loads_without_pickles(server):
    arrays = np.load(io.BytesIO(server.client.get("/v1/chunks/300/7.npz").content))
    assert arrays["values"].tolist() == grid_values(300, 7)
    assert arrays["blocks"].shape == (arrays["count"].sum(), 4)


def test_tgc_is_the_stored_file(server):
    body = server.client.get("/v1/chunks/300/8.tgc").content
    assert tgc.decode(body).values.tolist() == grid_values(300, 8)
    assert [file.read_bytes() for file in stored_files(server, "300_8")] == [body]


def test_the_demos_home_is_a_picture_of_terrain(server):
    response = server.client.get("/v1/chunks/32803/32803.png?profile=demo")
    assert response.headers["content-type"] == "image/png"
    picture = Image.open(io.BytesIO(response.content))
    assert picture.size == (256, 256)
    assert len(picture.getcolors(256 * 256)) > 100


def test_heightmaps_hold_the_guests_numbers(server):
    expected = np.array(grid_values(300, 7)) + 32768
    raw = server.client.get("/v1/chunks/300/7.r16").content
    assert np.array_equal(np.frombuffer(raw, "<u2").reshape(16, 16), expected)
    picture, heights = (
        Image.open(io.BytesIO(server.client.get(f"/v1/chunks/300/7.png?layer={layer}").content))
        for layer in ("colour", "height")
    )
    assert (picture.mode, heights.mode) == ("RGB", "I;16")
    assert np.array_equal(heights, expected)


def test_glb_spans_the_chunk_up_to_its_highest_block(server):
    body = server.client.get("/v1/chunks/300/7.glb").content
    scene = need_module("trimesh").load(io.BytesIO(body), file_type="glb")
    highest = np.max(server.client.get("/v1/chunks/300/7").json()["heights"])
    assert scene.bounds[1].tolist() == [16, highest, 16]


def test_voxel_files_start_as_their_readers_expect(server):
    assert server.client.get("/v1/chunks/300/7.vox").content[:4] == b"VOX "
    version, *_, matrices = struct.unpack_from(
        "<6I", server.client.get("/v1/chunks/300/7.qb").content
    )
    assert version == 0x101
    assert matrices >= 1


def test_the_route_and_the_command_give_the_same_file(server, tmp_path):
    made = run_tgen("chunk", 300, 7, "--profile", GRID, "-o", tmp_path / "chunk.vox")
    assert made.returncode == 0, made.stderr
    served = server.client.get("/v1/chunks/300/7.vox").content
    assert served == (tmp_path / "chunk.vox").read_bytes()


@pytest.mark.parametrize("extension", FORMATS)
def test_every_format_comes_post_processed_too(server, extension):
    raw = server.client.get(f"/v1/chunks/40/40.{extension}")
    eroded = server.client.get(f"/v1/chunks/40/40.{extension}?post=erode")
    assert eroded.status_code == 200, eroded.text
    assert eroded.content != raw.content
    assert eroded.headers["etag"] != raw.headers["etag"]


@pytest.mark.parametrize("seed", [0, 1, -1, 2**32 - 1, -(2**31)])
def test_a_seed_is_32_bits_signed_or_not(server, seed):
    assert server.client.get(f"/v1/chunks/1/2?seed={seed}").json()["values"] == grid_values(
        1, 2, seed
    )


@pytest.mark.parametrize("place", [(0, 0), (65535, 65535)])
def test_the_worlds_corners_are_served(server, place):
    assert server.client.get("/v1/chunks/{}/{}".format(*place)).json()["values"] == grid_values(
        *place
    )


@pytest.mark.parametrize("number", [-1, 65536, 2**31, 2**32, 2**64, 10**400])
@pytest.mark.parametrize("path", ["{}/5", "5/{}.png"])
def test_places_outside_the_world_are_refused_and_never_wrapped(server, number, path):
    response = server.client.get("/v1/chunks/" + path.format(number))
    assert "65535" in problem(response, 404)["detail"]


@pytest.mark.parametrize(
    ("target", "status", "words"),
    [
        ("/v1/chunks/one/2", 422, "x: "),
        ("/v1/chunks/1/2?seed=4294967296", 422, "32 bits"),
        ("/v1/chunks/1/2?seed=-2147483649", 422, "32 bits"),
        ("/v1/chunks/1/2?seed=1.5", 422, "seed: "),
        ("/v1/chunks/1/2.bmp", 404, "npz"),
        ("/v1/chunks/1/2?profile=nope", 404, "grid, hills, demo"),
        ("/v1/chunks/1/2?post=nope", 404, "erode"),
        ("/v1/chunks/1", 404, "/docs"),
    ],
)
def test_a_bad_request_is_told_what_is_wrong(server, target, status, words):
    assert words in problem(server.client.get(target), status)["detail"]


@pytest.mark.parametrize(
    ("target", "allowed"), [("/v1/chunks/1/2", "GET"), ("/v1/jobs", "GET, POST"), ("/", "GET")]
)
def test_a_wrong_method_is_told_the_right_ones(server, target, allowed):
    response = server.client.put(target)
    problem(response, 405)
    named = {method.strip() for method in response.headers["allow"].split(",")}
    assert named == {"HEAD", *allowed.split(", ")}


@pytest.mark.parametrize("option", ["profile", "post"])
def test_a_path_is_not_a_name_even_for_the_operator(server, option):
    problem(server.operator.get("/v1/chunks/1/2", params={option: str(GRID)}), 404)


@pytest.mark.parametrize(
    ("target", "kind"),
    [
        (f"{NULL_WRITE}/0", "null write"),
        (f"{ABORT}/0.png", "abort"),
        (f"{BAD_POINTER}/0.tgc", "bad result"),
        (f"1/1?seed={FAULTING_SEED}", "null write"),
    ],
)
def test_a_fault_fails_its_own_request_alone(server, target, kind):
    assert problem(server.client.get(f"/v1/chunks/{target}"), 500)["fault"] == kind
    x = 400 + len(target)
    assert server.client.get(f"/v1/chunks/{x}/1").json()["values"] == grid_values(x, 1)


def test_only_the_operator_sees_a_fault_report(server):
    target = f"/v1/chunks/{NULL_WRITE}/3"
    anyone = server.client.get(target, headers={"Authorization": "Bearer wrong"})
    assert "report" not in problem(anyone, 500)
    assert "eip" not in anyone.text.lower()
    report = problem(server.operator.get(target), 500)["report"]
    assert "eip" in report.lower()
    assert str(NULL_WRITE) in report


def test_requests_for_one_chunk_share_one_generation(server):
    before = server.metric("tgen_chunks_generated_total")
    targets = [f"/v1/chunks/{SLOW}/40.{extension}" for extension in ("json", "png", "tgc")] * 4
    with ThreadPoolExecutor(len(targets)) as clients:
        responses = list(clients.map(server.client.get, targets))
    assert {response.status_code for response in responses} == {200}
    assert server.metric("tgen_chunks_generated_total") == before + 1


def test_a_damaged_file_is_noticed_logged_and_made_again(server):
    sound = server.client.get("/v1/chunks/555/555.tgc").content
    (file,) = stored_files(server, "555_555")
    file.write_bytes(sound[:-1] + bytes([sound[-1] ^ 1]))
    assert server.client.get("/v1/chunks/555/555.tgc").content == sound
    assert file.read_bytes() == sound
    assert "555_555.tgc is damaged" in server.log
