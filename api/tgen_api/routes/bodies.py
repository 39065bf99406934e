"""What the bodies of the operator's requests share."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictInt, model_validator

from tgen import limits
from tgen.world import Service, World

_MOST_KEYS = 32

SeedText = Annotated[str, Field(pattern="^-?[0-9]{1,20}$")]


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

    def world(self, service: Service) -> World:
        seed = None if self.seed is None else int(self.seed)
        return service.world(self.profile, seed, self.options)

    @model_validator(mode="before")
    @classmethod
    def _has_few_keys(cls, body: object) -> object:
        # Each unknown key would become an error of its own, on the event loop.
        if isinstance(body, dict) and len(body) > _MOST_KEYS:
            raise ValueError(f"It has {len(body):,} keys. Give only those that /docs lists")
        return body
