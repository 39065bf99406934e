import gzip

import pytest

from tests.api.checks import problem
from tgen.formats import FORMATS

PLAIN = {"Accept-Encoding": "identity"}
GZIP = {"Accept-Encoding": "gzip"}


def as_sent(server, target, headers):
    """A response's headers, and its body before any decompression."""
    with server.client.stream("GET", target, headers=headers) as response:
        return response.headers, b"".join(response.iter_raw())


@pytest.mark.parametrize("accept", [PLAIN, GZIP])
@pytest.mark.parametrize("extension", FORMATS)
def test_a_chunk_has_a_strong_tag_that_saves_sending_it_again(server, extension, accept):
    target = f"/v1/chunks/9/9.{extension}"
    first = server.client.get(target, headers=accept)
    assert first.headers["etag"].startswith('"')
    assert first.headers["cache-control"] == "public, max-age=0"

    again = server.client.get(target, headers=accept | {"If-None-Match": first.headers["etag"]})
    assert (again.status_code, again.content) == (304, b"")
    for name in ("etag", "cache-control", "vary"):
        assert again.headers.get(name) == first.headers.get(name)


@pytest.mark.parametrize(
    ("held", "status"), [('"other", {}', 304), ("W/{}", 304), ("*", 304), ('"other"', 200)]
)
def test_if_none_match_takes_lists_weak_tags_and_a_star(server, held, status):
    etag = server.client.get("/v1/chunks/9/9.tgc").headers["etag"]
    response = server.client.get("/v1/chunks/9/9.tgc", headers={"If-None-Match": held.format(etag)})
    assert response.status_code == status


def test_a_star_does_not_hide_that_there_is_no_such_chunk(server):
    problem(server.client.get("/v1/chunks/-1/9", headers={"If-None-Match": "*"}), 404)


def test_two_answers_have_one_tag_exactly_when_they_have_the_same_bytes(server):
    answers = [
        as_sent(server, f"/v1/chunks/{place}.{extension}?seed={seed}", accept)
        for place in ("9/9", "9/10")
        for extension in FORMATS
        for seed in (1, -1, 2**32 - 1)
        for accept in (PLAIN, GZIP)
    ]
    pairs = {(headers["etag"], body) for headers, body in answers}
    assert len(pairs) == len({etag for etag, _ in pairs}) == len({body for _, body in pairs})


@pytest.mark.parametrize("target", ["/v1/chunks/9/9", "/v1/chunks/9/9.glb", "/openapi.json"])
def test_what_shrinks_is_compressed(server, target):
    plain_headers, plain = as_sent(server, target, PLAIN)
    headers, packed = as_sent(server, target, GZIP)
    assert "content-encoding" not in plain_headers
    assert headers["content-encoding"] == "gzip"
    assert headers["vary"] == plain_headers["vary"] == "Accept-Encoding"
    assert gzip.decompress(packed) == plain
    assert len(packed) < len(plain) / 2


@pytest.mark.parametrize("extension", ["tgc", "png", "npz"])
def test_what_is_compressed_already_is_left_alone(server, extension):
    headers, _ = as_sent(server, f"/v1/chunks/9/9.{extension}", GZIP)
    assert "content-encoding" not in headers


@pytest.mark.parametrize(
    ("offer", "used"),
    [
        ("br, GZIP;q=0.5", True),
        ("*", True),
        ("gzip; q=0", False),
        ("gzip;q=0.0, *", False),
        ("br", False),
    ],
)
def test_the_clients_weights_are_heeded(server, offer, used):
    headers, _ = as_sent(server, "/v1/chunks/9/9", {"Accept-Encoding": offer})
    assert ("content-encoding" in headers) is used


def test_a_compressed_file_of_the_map_does_not_keep_the_plain_files_strong_tag(server):
    plain, _ = as_sent(server, "/static/page.css", PLAIN)
    packed, _ = as_sent(server, "/static/page.css", GZIP)
    assert packed["etag"] == "W/" + plain["etag"]
    again = server.client.get("/static/page.css", headers={"If-None-Match": packed["etag"]})
    assert again.status_code == 304


def test_head_gives_gets_headers_and_no_body(server):
    head, get = server.client.head("/v1/chunks/9/9.png"), server.client.get("/v1/chunks/9/9.png")
    assert (head.status_code, head.content) == (200, b"")
    assert head.headers["etag"] == get.headers["etag"]
    assert int(head.headers["content-length"]) == len(get.content)


@pytest.mark.parametrize(
    "options",
    ["", "seed=-1", "seed=0x7", "seed=%2B7", "profile=hills", "profile=&post=", "post=erode"],
)
def test_a_tgc_is_the_same_when_generated_and_when_stored(server, options):
    target = f"/v1/chunks/{9000 + len(options)}/{sum(options.encode())}.tgc?{options}"
    generated, stored = server.client.get(target), server.client.get(target)
    assert generated.status_code == stored.status_code == 200
    assert generated.content == stored.content
    assert dict(generated.headers, date="") == dict(stored.headers, date="")


@pytest.mark.parametrize(
    ("options", "status"),
    [("seed=", 422), (f"seed={2**32 + 26879}", 422), ("profile=nope", 404), ("post=nope", 404)],
)
def test_a_stored_tgc_does_not_excuse_a_bad_request(server, options, status):
    assert server.client.get("/v1/chunks/9/9.tgc").status_code == 200
    problem(server.client.get(f"/v1/chunks/9/9.tgc?{options}"), status)
    problem(server.client.get(f"/v1/chunks/{2**32 + 9}/9.tgc"), 404)
    problem(server.client.delete("/v1/chunks/9/9.tgc"), 405)
