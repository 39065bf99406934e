"""The service's settings, with those that only the HTTP server has."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import ByteSize, Field, SecretStr, field_validator
from pydantic_settings import NoDecode

from tgen.world import Settings


class ServerSettings(Settings):
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8000, ge=0, le=65535)
    token: SecretStr | None = None
    """Opens the debug and job routes. An app without one keeps them shut."""
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    """Names to answer to, beside the server's own."""
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()
    root_path: str = ""
    """The sub-path under which a proxy serves us, such as /terrain."""
    anonymous_quota: ByteSize = Field(ByteSize(2 << 30), ge=0)
    """What clients without the token may add to the store."""
    anonymous_worlds: int = Field(64, ge=0, le=10_000)
    """Worlds that they may begin there, beside the server's own."""
    max_age: int = Field(0, ge=0)
    """Seconds for which a client may use a chunk without asking again. An address gives other
    terrain once the operator changes the seed or a profile."""
    access_log: bool = True
    connections: int = Field(1024, ge=8, le=1 << 20)
    """The most that are open at once, if the limit on open files allows."""
    client_timeout: float = Field(20, gt=0, le=86_400)
    """Seconds for which a client may be silent or stalled."""

    @field_validator("token")
    @classmethod
    def _blank_is_unset(cls, token: SecretStr | None) -> SecretStr | None:
        text = token.get_secret_value().strip() if token else ""
        return SecretStr(text) if text else None

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _are_names(cls, given: str | list[str]) -> list[str]:
        """Of an address that was pasted whole, only the name counts."""
        words = (given if isinstance(given, str) else " ".join(given)).replace(",", " ").split()
        names = (urlsplit(word if "//" in word else f"//{word}").hostname or "" for word in words)
        as_sent = [name.removesuffix(".").encode("idna").decode() for name in names]
        if not all(re.fullmatch(r"\*|(\*\.)?[\w:-][\w.:-]*", name) for name in as_sent):
            raise ValueError("Give names such as maps.example.org or *.example.org, or *")
        return as_sent

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _are_origins(cls, given: str | list[str]) -> list[str]:
        text = given if isinstance(given, str) else " ".join(given)
        origins = [word.rstrip("/").lower() for word in text.replace(",", " ").split()]
        if not all(re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^/?#*]+", word) for word in origins):
            raise ValueError("Give origins with no path, such as https://example.org, or *")
        return origins

    @field_validator("root_path")
    @classmethod
    def _is_a_path(cls, given: str) -> str:
        if not re.fullmatch(r"/?([\w~-][\w.~-]*(/|\Z))*", given, re.ASCII):
            raise ValueError("Give only the path, such as /terrain")
        return f"/{given.strip('/')}".rstrip("/")
