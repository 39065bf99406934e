"""An S3 store, against a small server on loopback that behaves as AWS documents it."""

import os
import re
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import obstore
import pytest

from tgen.errors import InputError, StoreError
from tgen.store import Store

KEY = "0123456789abcdef01234567"


class S3(BaseHTTPRequestHandler):
    def answer(self, status, text=""):
        self.server.requests.append(self)
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        query = {name: values[0] for name, values in parse_qs(urlsplit(self.path).query).items()}
        if not self.server.may_list:
            return self.answer(403, "<Error><Code>AccessDenied</Code></Error>")
        if "list-type" not in query:
            return self.answer(404, "<Error><Code>NoSuchKey</Code></Error>")
        entries = (
            f"<Contents><Key>{name}</Key><Size>{size}</Size>"
            "<LastModified>2020-01-01T00:00:00Z</LastModified></Contents>"
            for name, size in sorted(self.server.files.items())
            if name.startswith(query.get("prefix", ""))
        )
        return self.answer(200, f"<ListBucketResult>{''.join(entries)}</ListBucketResult>")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        names = re.findall("<Key>(.*?)</Key>", body)
        self.delete(*names)
        deleted = "".join(f"<Deleted><Key>{name}</Key></Deleted>" for name in names)
        self.answer(200, f"<DeleteResult>{deleted}</DeleteResult>")

    def do_DELETE(self):
        self.delete(unquote(self.path).removeprefix("/bucket/"))
        self.answer(204)

    def delete(self, *names):
        for name in {*names} - self.server.locked:
            self.server.files.pop(name, None)

    def log_message(self, *_):
        pass


@pytest.fixture
def s3(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), S3) as server:
        server.files, server.locked, server.requests, server.may_list = {}, set(), [], True
        server.url = f"http://127.0.0.1:{server.server_port}"
        for name in [n for n in os.environ if n.startswith("AWS_") or n.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "tester")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        # So that even a client which looked for keys would ask no one but this server.
        monkeypatch.setenv("AWS_METADATA_ENDPOINT", server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
        assert all(request.path.startswith("/bucket") for request in server.requests)


@pytest.mark.parametrize("path", ["", "my worlds/"])
def test_removing_a_world_takes_its_folder_markers_too(s3, path):
    markers = [f"{KEY}/", f"{KEY}/chunks/", f"{KEY}/chunks/1025/", f"{KEY}/empty"]
    others = {f"{path}{KEY[:-1]}8/": 0, f"{path}{KEY[:-1]}8/world.json": 5}
    s3.files = {path + name: 0 for name in markers} | {f"{path}{KEY}/chunks/1025/0/a": 9} | others
    Store(f"s3://bucket/{path}").remove(KEY)
    assert s3.files == others


def test_a_file_that_will_not_go_is_named(s3):
    s3.files, s3.locked = {f"{KEY}/chunks/a": 9}, {f"{KEY}/chunks/a"}
    with pytest.raises(StoreError, match=f"Cannot delete {KEY}/chunks/a"):
        Store("s3://bucket").remove(KEY)


@pytest.mark.parametrize("blank", ["", " \r"])
def test_empty_variables_are_unset(s3, monkeypatch, blank):
    for name in ("REGION", "DEFAULT_REGION", "SESSION_TOKEN", "ENDPOINT_URL_S3", "SKIP_SIGNATURE"):
        monkeypatch.setenv(f"AWS_{name}", blank)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", f"tester{blank}")
    before = dict(os.environ)
    assert Store("s3://bucket").read_file(KEY, "world.json") is None
    (request,) = s3.requests
    assert re.search(r"Credential=tester/\d+/us-east-1/s3/", request.headers["Authorization"])
    assert "x-amz-security-token" not in request.headers
    assert dict(os.environ) == before


def test_an_empty_endpoint_means_aws(s3, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "")
    # Signing sends nothing.
    url = obstore.sign(Store("s3://bucket").objects._client, "GET", "a", timedelta(minutes=1))
    assert url.startswith("https://s3.us-east-1.amazonaws.com/bucket/a?")


def test_the_endpoint_for_s3_wins(s3, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://127.0.0.1:{s3.server_port}/other")
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", s3.url)
    assert Store("s3://bucket").read_file(KEY, "world.json") is None
    assert len(s3.requests) == 1


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("AWS_ENDPOINT_URL_S3", "127.0.0.1:9000", "for AWS_ENDPOINT_URL_S3"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:port", "for AWS_ENDPOINT_URL"),
        ("AWS_REGION", "US East", "AWS_REGION has a character"),
        ("AWS_SESSION_TOKEN", "two\nlines", "AWS_SESSION_TOKEN has a character"),
        ("AWS_SECRET_ACCESS_KEY", " ", "needs keys"),
        ("AWS_SKIP_SIGNATURE", "perhaps", r"Check the AWS_\* variables"),
    ],
)
def test_a_bad_variable_is_named(s3, monkeypatch, name, value, words):
    monkeypatch.setenv(name, value)
    with pytest.raises((InputError, StoreError), match=words):
        Store("s3://bucket")


@pytest.mark.parametrize("path", ["a//b", "a/../b", "./a", "a\tb"])
def test_a_bad_path_is_the_users_to_correct(s3, path):
    with pytest.raises(InputError, match="one / between names"):
        Store(f"s3://bucket/{path}")


def test_a_refusal_names_the_permissions(s3):
    s3.may_list = False
    with pytest.raises(StoreError, match=r"AccessDenied.*s3:GetObject.*s3:ListBucket"):
        Store("s3://bucket").read_chunk(KEY, 0, 0)
