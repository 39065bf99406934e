from tests.api.grid import NULL_WRITE
from tgen.emulator import choose_engine


def test_profiles_lists_what_is_served_and_no_host_path(server):
    response = server.client.get("/v1/profiles")
    served = response.json()
    assert (served["default_profile"], served["default_seed"]) == ("grid", 26879)
    sizes = [(profile["name"], profile["chunk_size"]) for profile in served["profiles"]]
    assert sizes == [("grid", 16), ("hills", 256), ("demo", 256)]
    assert served["profiles"][0]["bounds"] == [0, 0, 65535, 65535]
    assert served["posts"] == ["erode", "mountains", "rivers", "erode-1"]
    assert ".toml" not in response.text


def test_health_names_the_engine_and_is_never_cached(server):
    response = server.client.get("/healthz")
    health = response.json()
    assert (health["status"], health["workers"]) == ("ok", 2)
    assert health["engine"] == choose_engine("auto").name
    assert response.headers["cache-control"] == "no-store"


def test_metrics_count_requests_generations_and_faults(server):
    def counts():
        route = "/v1/chunks/{x}/{y}.{format}"
        return [
            server.metric("tgen_http_requests_total", route=route, status="200"),
            server.metric("tgen_http_request_seconds_count", route=route),
            server.metric("tgen_chunks_generated_total"),
            server.metric("tgen_generation_seconds_count"),
            server.metric("tgen_guest_faults_total"),
        ]

    before = counts()
    for x in (777, 777, NULL_WRITE):
        server.client.get(f"/v1/chunks/{x}/777.png")
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [2, 3, 1, 1, 1]


def test_a_client_cannot_add_series_to_the_metrics(server):
    server.client.get("/made-up")
    server.client.get("/static/made-up")
    server.client.request("MADE-UP", "/healthz")
    assert "made-up" not in server.client.get("/metrics").text.lower()


def test_the_log_has_one_line_for_a_request_whatever_its_path_holds(server):
    server.client.get("/v1/chunks/778/778.png?seed=5")
    server.client.get("/first%0Asecond")
    server.client.get("/healthz")
    assert "GET '/v1/chunks/778/778.png?seed=5' 200 " in server.log
    assert "GET '/first\\nsecond' 404 " in server.log


def test_pages_of_other_sites_are_refused_by_default(server):
    response = server.client.get("/healthz", headers={"Origin": "https://example.org"})
    assert "access-control-allow-origin" not in response.headers
