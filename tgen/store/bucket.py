"""Named blobs in an S3 bucket."""

import ctypes
import os
import re
import sys
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import cache, partial
from typing import Any, TypeVar

from obstore.exceptions import BaseError
from obstore.store import S3Store

from tgen.errors import InputError, StoreError
from tgen.limits import STORED_BYTES
from tgen.store.objects import Objects
from tgen.workers.loop import Loop
from tgen.workers.pool import Pool

T = TypeVar("T")

_PAGE = 1000
_CALL_SECONDS = 120
_CLIENTS_PROCESS = os.getpid()
"""obstore's threads do not survive a fork, and a call in the child would wait for them for ever."""


class Bucket(Objects):
    is_remote = True

    def __init__(self, url: str) -> None:
        bucket, _, prefix = url[len("s3://") :].rstrip("/").partition("/")
        if not re.fullmatch(r"[\w.-]+", bucket):
            raise InputError(f"{url} names no bucket. Write s3://BUCKET or s3://BUCKET/PATH.")
        # Left without keys, the client would look for them at a cloud's metadata address.
        if not (os.environ.get("AWS_ACCESS_KEY_ID") and os.environ.get("AWS_SECRET_ACCESS_KEY")):
            raise StoreError(
                f"The store {url} needs keys. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
                "and AWS_ENDPOINT_URL if it is not on AWS."
            )
        endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT") or ""
        if endpoint and not re.fullmatch(r"https?://[\w.:\[\]/-]+", endpoint):
            raise InputError(
                f"Cannot use {endpoint!r} for AWS_ENDPOINT_URL. Write https://HOST:PORT."
            )
        self.location = url
        # The keys, the region and the endpoint come from the AWS_* variables.
        self._client = S3Store(
            bucket,
            prefix=prefix or None,
            client_options={
                "allow_http": endpoint.startswith("http://"),
                "timeout": timedelta(seconds=30),
            },
            retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=20)},
        )

    def read(self, name: str) -> bytes | None:
        return self._ask("read", _read, name)

    def write(self, name: str, data: bytes) -> None:
        self._ask("write to", partial(S3Store.put, use_multipart=False), name, data)

    def folders(self, folder: str) -> list[str]:
        found = self._ask("list", S3Store.list_with_delimiter, folder or None)
        return [name.rpartition("/")[2] for name in found["common_prefixes"]]

    def walk(self, folder: str) -> Iterator[tuple[str, int]]:
        page = self._ask("list", _page, folder, None)
        yield from page
        while len(page) >= _PAGE:
            yield from (page := self._ask("list", _page, folder, page[-1][0]))

    def remove(self, folder: str) -> None:
        while page := self._ask("list", _page, folder, None):
            self._ask("delete from", S3Store.delete, [name for name, _ in page])

    def _ask(self, action: str, function: Callable[..., T], *arguments: Any) -> T:
        if os.getpid() != _CLIENTS_PROCESS:
            loop, pool = _stand_in(os.getpid())
            call = partial(_ask_afresh, self.location, action, function, *arguments)
            return loop.run(partial(pool.run, call, _CALL_SECONDS))
        try:
            return function(self._client, *arguments)
        except (BaseError, OSError) as error:
            raise StoreError(
                f"Cannot {action} the store {self.location}: {_cause(error)}. "
                "Check the bucket's name, AWS_ENDPOINT_URL, AWS_REGION and the keys."
            ) from error


@cache
def _stand_in(process: int) -> tuple[Loop, Pool]:
    """Workers are not forked, so they can speak for a process that was."""
    pool = Pool(4, trusted=True)
    return Loop(pool.close), pool


def _ask_afresh(url: str, action: str, function: Callable[..., T], *arguments: Any) -> T:
    return _open(url)._ask(action, function, *arguments)


_open = cache(Bucket)


def _read(client: S3Store, name: str) -> bytes | None:
    try:
        blob = client.get(name)
    except FileNotFoundError:
        return None
    return bytes(blob.bytes()) if blob.meta["size"] <= STORED_BYTES else b""


def _page(client: S3Store, folder: str, after: str | None) -> list[tuple[str, int]]:
    pages = client.list(folder, offset=after, chunk_size=_PAGE)
    return [(entry["path"], entry["size"]) for entry in next(iter(pages), ())]


def _cause(error: Exception) -> str:
    """The few words that matter in obstore's long messages."""
    text = str(error)
    if found := re.search(r"\(os error (\d+)\)|Os \{\s*code: (\d+)", text):
        code = int(found[1] or found[2])
        if sys.platform == "win32":  # where it is the system's code, and not C's
            return ctypes.FormatError(code).rstrip(". ")
        return os.strerror(code)
    if found := re.search(r"<Code>(\w+)</Code>", text):
        return f"the server answered {found[1]}"
    return text.partition("\n")[0]
