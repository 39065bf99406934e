"""What the bodies of the operator's requests share."""

from pydantic import BaseModel, ConfigDict, Field, StrictInt, model_validator

_MOST_KEYS = 32


class WorldChoice(BaseModel):
    # A mistyped key must not quietly start work on the default world.
    model_config = ConfigDict(extra="forbid")

    profile: str | None = Field(None, description="Default: the first.", max_length=256)
    seed: StrictInt | None = Field(
        None, description="Default: the server's.", ge=-(2**31), le=2**32 - 1
    )

    @model_validator(mode="before")
    @classmethod
    def _has_few_keys(cls, body: object) -> object:
        # Each unknown key would become an error of its own, on the event loop.
        if isinstance(body, dict) and len(body) > _MOST_KEYS:
            raise ValueError(f"It has {len(body):,} keys. Give only those that /docs lists")
        return body
