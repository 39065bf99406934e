"""What the bodies of the operator's requests share."""

from pydantic import BaseModel, ConfigDict, Field, StrictInt


class WorldChoice(BaseModel):
    # A mistyped key must not quietly start work on the default world.
    model_config = ConfigDict(extra="forbid")

    profile: str | None = Field(None, description="Default: the first.", max_length=256)
    seed: StrictInt | None = Field(
        None, description="Default: the server's.", ge=-(2**31), le=2**32 - 1
    )
