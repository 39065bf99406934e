"""A world as one value, and what gives its chunks."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

from tgen.generator import Profile
from tgen.neural.catalog import fingerprint
from tgen.store import Identity


@dataclass(frozen=True)
class PostProcessor:
    name: str
    path: Path
    content: bytes = field(repr=False)
    """Read once, so that a file replaced meanwhile cannot write under the old one's key."""

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.content)


@dataclass(frozen=True)
class WorldSpec:
    """Everything that decides a world's chunks."""

    profile: Profile
    seed: int
    post: PostProcessor | None = None

    @cached_property
    def identity(self) -> Identity:
        post = (self.post.name, self.post.fingerprint) if self.post else ()
        return Identity(self.profile.name, self.profile.fingerprint, self.seed, *post)

    @property
    def key(self) -> str:
        return self.identity.key

    @property
    def post_name(self) -> str | None:
        return self.identity.post


class Source(Protocol):
    @property
    def world(self) -> WorldSpec: ...

    async def chunk(self, x: int, y: int) -> bytes:
        """The chunk as .tgc."""
