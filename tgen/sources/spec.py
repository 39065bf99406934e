"""A world as one value, and what gives its chunks."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from pydantic import BaseModel, Field, field_serializer

from tgen.generator import Profile
from tgen.neural.post import PostProcessor
from tgen.profile.schema.options import OptionValue
from tgen.profile.schema.seeds import seed_in_json
from tgen.store import Identity


@dataclass(frozen=True)
class WorldSpec:
    """Everything that decides a world's chunks."""

    profile: Profile
    """With the values of its options."""
    seed: int
    post: PostProcessor | None = None

    @cached_property
    def identity(self) -> Identity:
        return Identity(
            **WorldRecord.fields_for(self.profile, self.seed),
            fingerprint=self.profile.fingerprint,
            post=self.post.name if self.post else None,
            post_fingerprint=self.post.fingerprint if self.post else None,
        )

    @property
    def key(self) -> str:
        return self.identity.key

    @property
    def post_name(self) -> str | None:
        return self.identity.post

    @property
    def layers(self) -> Mapping[str, object]:
        """The profile's and the post-processor's, by name."""
        return {**self.profile.spec.layout.layers, **(self.post.layers if self.post else {})}


class WorldRecord(BaseModel):
    """How the record of a job or a dump names its raw world."""

    profile: str = Field(examples=["demo"])
    seed: int = Field(description="A string if `seed_bits` is 64.", examples=[26879])
    seed_bits: int = 32
    options: dict[str, OptionValue] = {}

    @staticmethod
    def fields_for(profile: Profile, seed: int) -> dict[str, Any]:
        bits, options = profile.seed_bits, dict(profile.option_values)
        return {"profile": profile.name, "seed": seed, "seed_bits": bits, "options": options}

    @field_serializer("seed", when_used="json")
    def _exactly(self, seed: int) -> int | str:
        return seed_in_json(seed, self.seed_bits)


class Source(Protocol):
    @property
    def world(self) -> WorldSpec: ...

    async def chunk(self, x: int, y: int) -> bytes:
        """The chunk as .tgc."""
