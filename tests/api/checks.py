"""Checks that several files of HTTP tests share."""

import socket
from urllib.parse import urlsplit

from tests.server import wait_until


def problem(response, status):
    """The body of an error, once it has proved to be a problem document of that status."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.headers["cache-control"] == "no-store"
    body = response.json()
    assert body["status"] == status
    assert body["title"]
    assert body["detail"]
    return body


def begin_request(server, target, method="GET", headers=""):
    """A socket on which a request's head has been sent. Closing it hangs up."""
    address = urlsplit(server.url)
    connection = socket.create_connection((address.hostname, address.port), timeout=60)
    connection.sendall(f"{method} {target} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n".encode())
    return connection


def wait_for_health(server, **wanted):
    wait_until(lambda: wanted.items() <= server.client.get("/healthz").json().items())


def wait_for_job(server, job, *states):
    def reached():
        found = server.operator.get(f"/v1/jobs/{job['id']}").json()
        return found["state"] in states and found

    return wait_until(reached)


def stored_files(server, pattern="*"):
    return list((server.folder / "store").rglob(f"{pattern}.tgc"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
