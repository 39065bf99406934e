"""Named blobs in an S3 bucket."""

import ctypes
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache, partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import S3Store

from tgen.errors import InputError, StoreError
from tgen.limits import STORED_BYTES
from tgen.store.objects import Objects
from tgen.workers.loop import Loop
from tgen.workers.pool import Pool

T = TypeVar("T")

_PAGE = 1000
_CALL_SECONDS = 120
_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
"""The first that is set wins, as in AWS's own tools."""
_IN_REQUESTS = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN"), r"[ -~]+")
_IN_REQUESTS |= dict.fromkeys(("AWS_REGION", "AWS_DEFAULT_REGION"), r"[\w.-]+")
_ENVIRONMENT = threading.Lock()
_CLIENTS_PROCESS = os.getpid()
"""obstore's threads do not survive a fork, and a call in the child would wait for them for ever."""


class Bucket(Objects):
    is_remote = True

    def __init__(self, url: str) -> None:
        bucket, _, prefix = url[len("s3://") :].rstrip("/").partition("/")
        if not re.fullmatch(r"[\w.-]+", bucket, re.ASCII):
            raise InputError(f"{url} names no bucket. Write s3://BUCKET or s3://BUCKET/PATH.")
        parts = prefix.removeprefix("/").split("/") if prefix else []
        if any(part in ("", ".", "..") or re.search(r"[\0-\x1f\x7f]", part) for part in parts):
            raise InputError(
                f"Cannot use {url!r} as a store: its path has //, a . or .., or a control "
                "character. Write s3://BUCKET/PATH with one / between names."
            )
        self.location, self._bucket = url, bucket
        self._variables = _read_variables(url)
        self._client = self._new_client(prefix="/".join(parts) or None)

    def _new_client(self, **config: Any) -> S3Store:
        endpoint = self._variables.get(_ENDPOINTS[1], "")
        try:
            with _only(self._variables):
                return S3Store(
                    self._bucket,
                    client_options={
                        "allow_http": endpoint.startswith("http://"),
                        "timeout": timedelta(seconds=30),
                    },
                    retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=20)},
                    **config,
                )
        except (BaseError, ValueError) as error:
            raise InputError(
                f"Cannot open the store {self.location}: {_cause(error)}. "
                "Check the AWS_* variables."
            ) from error

    def read(self, name: str) -> bytes | None:
        return self._ask("read", _read, name)

    def write(self, name: str, data: bytes) -> None:
        self._ask("write to", partial(S3Store.put, use_multipart=False), name, data)

    def create(self, name: str, data: bytes) -> bool:
        return self._ask("write to", _create, name, data)

    def folders(self, folder: str) -> list[str]:
        found = self._ask("list", S3Store.list_with_delimiter, folder or None)
        return [name.rpartition("/")[2] for name in found["common_prefixes"]]

    def walk(self, folder: str) -> Iterator[tuple[str, int]]:
        page = self._ask("list", _page, folder, None)
        yield from page
        while len(page) >= _PAGE:
            yield from (page := self._ask("list", _page, folder, page[-1][0]))

    def remove(self, folder: str) -> None:
        before = None
        while page := self._ask("list", _page, folder, None):
            if page == before:
                raise StoreError(
                    f"Cannot delete {page[0][0]} from the store {self.location}: the server "
                    "agrees to, and still lists it. Remove it with the server's own tools."
                )
            self._ask("delete from", S3Store.delete, [name for name, _ in page])
            for name, size in reversed(before := page):
                if not size:
                    self._ask("delete from", partial(_delete_marker, self.location), name)

    def _ask(self, action: str, function: Callable[..., T], *arguments: Any) -> T:
        if os.getpid() != _CLIENTS_PROCESS:
            loop, pool = _stand_in(os.getpid())
            call = partial(_ask_afresh, self.location, action, function, *arguments)
            return loop.run(partial(pool.run, call, _CALL_SECONDS))
        try:
            return function(self._client, *arguments)
        except (BaseError, OSError, ValueError) as error:
            remedy = "Check the bucket's name, AWS_ENDPOINT_URL, AWS_REGION and the keys."
            if "AccessDenied" in str(error):
                remedy = (
                    "The keys need s3:GetObject, s3:PutObject and s3:DeleteObject on its files, "
                    "and s3:ListBucket on the bucket, without which a missing file is refused too."
                )
            raise StoreError(
                f"Cannot {action} the store {self.location}: {_cause(error)}. {remedy}"
            ) from error


def _read_variables(url: str) -> dict[str, str]:
    """The AWS_* variables. An empty one is unset, as a compose file or a script means it."""
    given = {name: value.strip() for name, value in os.environ.items() if name.startswith("AWS_")}
    variables = {name: value for name, value in given.items() if value}
    # Left without keys, the client would look for them at a cloud's metadata address.
    if not {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} <= variables.keys():
        raise StoreError(
            f"The store {url} needs keys. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
            "and AWS_ENDPOINT_URL if it is not on AWS."
        )
    # The client panics at what cannot be part of a request.
    for name, pattern in _IN_REQUESTS.items():
        if name in variables and not re.fullmatch(pattern, variables[name], re.ASCII):
            raise InputError(f"{name} has a character that cannot be part of it. Set it again.")
    endpoints = [(name, variables.pop(name)) for name in _ENDPOINTS if name in variables]
    for name, endpoint in endpoints[:1]:
        if not _is_endpoint(endpoint):
            raise InputError(f"Cannot use {endpoint!r} for {name}. Write https://HOST:PORT.")
        variables[_ENDPOINTS[1]] = endpoint
    return variables


def _is_endpoint(text: str) -> bool:
    try:
        parts = urlsplit(text)
        is_spelled = re.fullmatch(r"https?://[\w.:\[\]/-]+", text, re.ASCII)
        return bool(is_spelled and parts.hostname and parts.port != 0)
    except ValueError:
        return False


@contextmanager
def _only(variables: dict[str, str]) -> Iterator[None]:
    """A new client reads every AWS_* variable itself, and no argument can unset one."""
    with _ENVIRONMENT:
        names = {name for name in os.environ if name.startswith("AWS_")} | variables.keys()
        before = {name: os.environ.get(name) for name in names}

        def apply(values: Mapping[str, str | None]) -> None:
            for name in names:
                if (value := values.get(name)) is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value

        try:
            apply(variables)
            yield
        finally:
            apply(before)


def _delete_marker(url: str, client: S3Store, name: str) -> None:
    """Consoles and sync tools mark a folder with an empty file whose name ends in a slash.

    obstore drops that slash from every name, so this makes the folder a client's endpoint, and
    deletes its root.
    """
    folder = obstore.sign(client, "DELETE", name, timedelta(minutes=1)).partition("?")[0]
    config = {"virtual_hosted_style_request": True, "disable_bulk_delete": True}
    with suppress(FileNotFoundError):
        Bucket(url)._new_client(endpoint=folder, **config).delete("")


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


def _create(client: S3Store, name: str, data: bytes) -> bool:
    if _read(client, name) is not None:  # Some servers ignore the condition.
        return False
    try:
        client.put(name, data, mode="create")
    except AlreadyExistsError:
        return False
    return True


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
