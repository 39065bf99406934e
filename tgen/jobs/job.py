"""A job's record."""

import secrets
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, NonNegativeInt

from tgen import limits
from tgen.sources.spec import WorldRecord, WorldSpec
from tgen.terrain.areas import Area
from tgen.terrain.rings import Bounds, Coordinates

State = Literal["queued", "running", "paused", "cancelled", "done", "failed"]
"""A job is "failed" when it could not go on. One that is "done" may have chunks that failed."""

ACTIVE: tuple[State, ...] = ("queued", "running")
UNFINISHED: tuple[State, ...] = (*ACTIVE, "paused", "failed")
FAILURES_KEPT = 100


class Failure(BaseModel):
    x: int = Field(description="In chunks.")
    y: int = Field(description="In chunks.")
    cause: str


class Job(WorldRecord):
    id: str = Field(default_factory=lambda: secrets.token_hex(6), pattern="^[0-9a-f]+$")
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    state: State = "queued"
    error: str | None = None
    """Why the job could not go on."""

    source: str
    """The profile's file or built-in name."""
    post: str | None
    key: str
    """The one world that it fills. A server takes up only jobs whose key it can make."""
    bounds: Bounds
    total: NonNegativeInt

    generated: NonNegativeInt = 0
    skipped: NonNegativeInt = 0
    failed: NonNegativeInt = 0
    failures: list[Failure] = Field([])
    """The first FAILURES_KEPT."""
    pending: list[Coordinates] = Field([])
    """Taken from the area, but not counted yet."""

    @classmethod
    def covering(cls, world: WorldSpec, area: Area) -> Self:
        """A new job for the part of `area` that lies in the world."""
        area = clip(area, world)
        return cls(
            **cls.fields_for(world.profile, world.seed),
            source=world.profile.source,
            post=world.post_name,
            key=world.key,
            bounds=area.bounds,
            total=area.count,
        )

    @property
    def settled(self) -> int:
        return self.generated + self.skipped + self.failed

    def restart(self) -> None:
        """Forget what was counted."""
        self.generated = self.skipped = self.failed = 0
        self.failures, self.pending = [], []


def clip(area: Area, world: WorldSpec) -> Area:
    area = area.clipped(world.profile.bounds)
    area.check_count(limits.JOB_CHUNKS, "a job")
    return area
