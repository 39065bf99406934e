"""A client that asks for a mixture of things, and knows what each answer must be."""

import gzip
import http.client
import io
import json
import random
import time
from contextlib import closing
from urllib.parse import urlsplit

import numpy as np

from benchmarks.faults.trial import PATIENCE_SECONDS, Trial
from tests.api.grid import NULL_WRITE, grid_values

SEEDS = (*[26879] * 20, 1, 2, 3, 4, 5)
"""More than a worker keeps booted."""

KNOWN_TARGETS = [
    *(f"/v1/chunks/{x}/9.{kind}" for x in range(8) for kind in ("png", "vox", "qb", "glb")),
    *(f"/v1/chunks/{x}/20.tgc?post=erode" for x in range(8)),
    *(f"/v1/tiles/16/{x}/30.png" for x in range(1, 9)),
    *(f"/v1/chunks/{x}/32803.tgc?profile=demo" for x in range(32800, 32806)),
]
"""Their answers come from an undisturbed server. All others follow from the guest's formula."""


class Client:
    def __init__(self, trial: Trial, url: str, known: dict[str, bytes], seed: float) -> None:
        self.answers = 0
        self._trial = trial
        self._known = known
        self._chance = random.Random(seed)
        self._connection = http.client.HTTPConnection(
            urlsplit(url).netloc, timeout=PATIENCE_SECONDS
        )

    def make_requests(self, count: int) -> None:
        kinds = (self._old_chunk, self._new_chunk, self._known_file, self._refusal, self._status)
        with closing(self._connection):
            for request in self._chance.choices(kinds, weights=(40, 30, 20, 5, 5), k=count):
                request()
                self.answers += 1

    def _old_chunk(self) -> None:
        place, seed = (self._chance.randrange(12), self._chance.randrange(6)), self._seed()
        body = self._get(f"/v1/chunks/{place[0]}/{place[1]}.tgc?seed={seed}")
        if body is not None:
            self._trial.check_chunk(body, place, seed)

    def _new_chunk(self) -> None:
        x, y, seed = self._chance.randrange(60000), self._chance.randrange(60000), self._seed()
        extension = self._chance.choice(("json", "npz"))
        body = self._get(f"/v1/chunks/{x}/{y}.{extension}?seed={seed}")
        if body is not None:
            chunk = json.loads(body) if extension == "json" else np.load(io.BytesIO(body))
            if not np.array_equal(chunk["values"], grid_values(x, y, seed)):
                self._trial.found("wrong chunk", f"{x, y}, seed {seed}")

    def _known_file(self) -> None:
        target = self._chance.choice(KNOWN_TARGETS)
        if self._get(target) not in (None, self._known[target]):
            self._trial.found("wrong chunk", target)

    def _refusal(self) -> None:
        x, status = self._chance.choice(((NULL_WRITE, 500), (65536, 404), ("x", 422)))
        body = self._get(f"/v1/chunks/{x}/{self._chance.randrange(100)}", status)
        if body is not None and status == 500:
            self._trial.expect(json.loads(body).get("fault") == "null write", body)

    def _status(self) -> None:
        self._get(self._chance.choice(("/healthz", "/metrics", "/v1/profiles", "/")))

    def _seed(self) -> int:
        return self._chance.choice(SEEDS)

    def _get(self, target: str, expected: int = 200) -> bytes | None:
        """None once a wrong status has been reported. A 503 is tried again, as it asks."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            self._connection.request("GET", target, headers={"Accept-Encoding": "gzip"})
            response = self._connection.getresponse()
            body = response.read()
            if response.status == expected:
                return gzip.decompress(body) if response.getheader("Content-Encoding") else body
            if response.status != 503:
                self._trial.found("bad answer", f"{target}: {response.status} {body[:300]!r}")
                return None
            time.sleep(int(response.headers["Retry-After"]))
        raise TimeoutError(f"{target} was refused for too long")
