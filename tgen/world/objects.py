"""Named blobs in a folder, in an S3 bucket, or nowhere. Every failure is a StoreError."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from tgen.errors import InputError
from tgen.limits import STORED_BYTES
from tgen.world.errors import StoreError

OFF = "off"


class Objects:
    """The interface, and the store that is turned off: it holds nothing and keeps nothing."""

    location = OFF
    """What opens the same store in another process."""
    patience = 0.0
    """The longest that a read and a write may take before they fail by themselves, in seconds."""

    def read(self, name: str) -> bytes | None:
        """None if it is missing. One too large to be ours is not read, and comes back empty."""
        return None

    def write(self, name: str, data: bytes) -> None:
        """Readers see the whole blob or none of it."""

    def folders(self, folder: str) -> list[str]:
        """The names of the folders directly inside `folder`."""
        return []

    def walk(self, folder: str) -> Iterator[tuple[str, int]]:
        """The full name and size of every blob under `folder`."""
        return iter(())

    def remove(self, folder: str) -> None:
        """Delete every blob under `folder`."""


def open_objects(location: str) -> Objects:
    """Opening touches neither the disk nor the network."""
    if location.lower() in (OFF, "none"):
        return Objects()
    scheme, separator, _ = location.partition("://")
    if not separator:
        return Folder(os.path.expanduser(location))
    if scheme.lower() == "file":
        from urllib.request import url2pathname

        return Folder(url2pathname(location[len("file://") :]))
    if scheme.lower() == "s3":
        return Bucket(location)
    raise InputError(f"Cannot use {scheme}:// as a store. Give a folder, s3://BUCKET/PATH or off.")


class _ObjectStore(Objects):
    remedy: str

    @cached_property
    def _client(self) -> LocalStore | S3Store:
        raise NotImplementedError

    def write(self, name: str, data: bytes) -> None:
        with self._explained("write to"):
            self._client.put(name, data, use_multipart=False)

    def folders(self, folder: str) -> list[str]:
        with self._explained("list"):
            found = self._client.list_with_delimiter(folder or None)["common_prefixes"]
        return [name.rpartition("/")[2] for name in found]

    def walk(self, folder: str) -> Iterator[tuple[str, int]]:
        with self._explained("list"):
            for batch in self._client.list(folder, chunk_size=1000):
                yield from ((entry["path"], entry["size"]) for entry in batch)

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            message = f"Cannot {action} the store {self.location}: {_cause(error)}. {self.remedy}"
            raise StoreError(message) from error


class Folder(_ObjectStore):
    remedy = "Check that it is a folder with free space and write access, or give another --store."

    def __init__(self, path: str) -> None:
        self.location = os.path.abspath(path)
        self.path = Path(self.location)

    @cached_property
    def _client(self) -> LocalStore:
        self.path.mkdir(parents=True, exist_ok=True)
        return LocalStore(self.path)

    def read(self, name: str) -> bytes | None:
        # The serving path. A plain read costs a quarter of a trip through obstore's threads.
        with self._explained("read"):
            try:
                with open(f"{self.location}/{name}", "rb", buffering=0) as file:
                    size = os.fstat(file.fileno()).st_size
                    return file.readall() if size <= STORED_BYTES else b""
            except (FileNotFoundError, NotADirectoryError):
                return None

    def folders(self, folder: str) -> list[str]:
        return super().folders(folder) if (self.path / folder).is_dir() else []

    def walk(self, folder: str) -> Iterator[tuple[str, int]]:
        return super().walk(folder) if (self.path / folder).is_dir() else iter(())

    def remove(self, folder: str) -> None:
        # obstore would leave the folders, and the partial files of killed writers.
        with self._explained("delete from"), suppress(FileNotFoundError):
            shutil.rmtree(self.path / folder)


class Bucket(_ObjectStore):
    remedy = "Check the bucket's name, AWS_ENDPOINT_URL, AWS_REGION and the keys."
    patience = 120.0

    def __init__(self, url: str) -> None:
        self._bucket, _, self._prefix = url[len("s3://") :].rstrip("/").partition("/")
        if not re.fullmatch(r"[\w.-]+", self._bucket):
            raise InputError(f"{url} names no bucket. Write s3://BUCKET or s3://BUCKET/PATH.")
        # Left without keys, the client would look for them at a cloud's metadata address.
        if not (os.environ.get("AWS_ACCESS_KEY_ID") and os.environ.get("AWS_SECRET_ACCESS_KEY")):
            raise StoreError(
                f"The store {url} needs keys. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
                "and AWS_ENDPOINT_URL if it is not on AWS."
            )
        self.endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT") or ""
        if self.endpoint and not re.fullmatch(r"https?://[\w.:\[\]/-]+", self.endpoint):
            raise InputError(
                f"Cannot use {self.endpoint!r} for AWS_ENDPOINT_URL. Write https://HOST:PORT."
            )
        self.location = url

    @cached_property
    def _client(self) -> S3Store:
        # The keys, the region and the endpoint come from the AWS_* variables.
        return S3Store(
            self._bucket,
            prefix=self._prefix or None,
            client_options={
                "allow_http": self.endpoint.startswith("http://"),
                "timeout": timedelta(seconds=30),
            },
            retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=20)},
        )

    def read(self, name: str) -> bytes | None:
        with self._explained("read"):
            try:
                blob = self._client.get(name)
                return bytes(blob.bytes()) if blob.meta["size"] <= STORED_BYTES else b""
            except FileNotFoundError:
                return None

    def remove(self, folder: str) -> None:
        with self._explained("delete from"):
            for batch in self._client.list(folder, chunk_size=1000):
                self._client.delete([entry["path"] for entry in batch])


def _cause(error: Exception) -> str:
    """The few words that matter in obstore's long messages."""
    text = str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if found := re.search(r"\(os error (\d+)\)|Os \{\s*code: (\d+)", text):
        return os.strerror(int(found[1] or found[2]))
    if found := re.search(r"<Code>(\w+)</Code>", text):
        return f"the server answered {found[1]}"
    return text.partition("\n")[0]
