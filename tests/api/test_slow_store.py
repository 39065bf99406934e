import os
import sys
import time

import pytest

from tests.api.checks import begin_request, stored_files
from tests.api.grid import GRID
from tests.server import serve


@pytest.mark.skipif(sys.platform == "win32", reason="needs named pipes")
@pytest.mark.thorough
def test_once_the_disk_has_proved_slow_its_reads_do_not_hold_up_other_requests(tmp_path):
    with serve(tmp_path, "--profile", GRID, "--workers", 1) as server:
        body = server.client.get("/v1/chunks/1/1.tgc").content
        # Reading a named pipe takes until someone has written to it and closed it.
        (file,) = stored_files(server)
        file.unlink()
        os.mkfifo(file)

        with begin_request(server, "/v1/chunks/1/1.tgc") as first:
            with file.open("wb") as disk:
                time.sleep(1)
                disk.write(body)
            assert first.recv(4096).startswith(b"HTTP/1.1 200 ")

        with begin_request(server, "/v1/chunks/1/1.tgc") as second:
            with file.open("wb") as disk:
                assert server.client.get("/healthz", timeout=20).status_code == 200
                disk.write(body)
            assert second.recv(4096).startswith(b"HTTP/1.1 200 ")
