"""What the bodies of the operator's requests share."""

from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictFloat,
    StrictInt,
    model_validator,
)

from tgen import limits
from tgen.generator import Profile
from tgen.terrain import areas
from tgen.world import Service, World
from tgen_api.dependencies import in_decimal

_MOST_KEYS = 32

Pair = tuple[StrictInt, StrictInt]
SeedText = Annotated[str, Field(max_length=64), AfterValidator(in_decimal)]


class WorldChoice(BaseModel):
    # A mistyped key must not quietly start work on the default world.
    model_config = ConfigDict(extra="forbid")

    profile: str | None = Field(None, description="Default: the first.", max_length=256)
    seed: StrictInt | SeedText | None = Field(
        None, description="A string keeps 64 bits exact in JavaScript. Default: the server's."
    )
    options: dict[str, StrictInt | StrictFloat | str] = Field(
        {}, description="Values for the profile's options.", max_length=limits.OPTIONS
    )

    def choice(self, service: Service) -> tuple[Profile, int]:
        seed = None if self.seed is None else int(self.seed)
        return service.choose(self.profile, seed, self.options)

    def world(self, service: Service) -> World:
        return service.world(self.profile, self.choice(service)[1], self.options)

    @model_validator(mode="before")
    @classmethod
    def _has_few_keys(cls, body: object) -> object:
        # Each unknown key would become an error of its own, on the event loop.
        if isinstance(body, dict) and len(body) > _MOST_KEYS:
            raise ValueError(f"It has {len(body):,} keys. Give only those that /docs lists")
        return body


class AreaChoice(WorldChoice):
    """One area: `rect`, `center` with `radius`, or `chunks`. It is clipped to the world."""

    rect: tuple[StrictInt, StrictInt, StrictInt, StrictInt] | None = Field(
        None, description="In chunks: x0, y0, x1, y1, inclusive."
    )
    center: Pair | None = Field(None, description="In chunks.")
    radius: StrictInt | None = Field(None, description="Chunks on each side of `center`.", ge=0)
    shape: Literal["square", "circle"] | None = Field(None, description="Default: square.")
    chunks: Annotated[list[Pair], Field(min_length=1, fail_fast=True)] | None = Field(
        None, description="Each one's x and y, in chunks."
    )

    def area(self, profile: Profile | None = None) -> areas.Area:
        """A level needs none."""
        keys = {"rect", "center", "radius", "shape", "chunks"}
        given = self.model_dump(include=keys, exclude_none=True)
        if profile and profile.level and not given:
            return areas.Rect(*profile.bounds)
        return areas.area_from_json(given)
