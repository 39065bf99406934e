"""The keys of a profile's `[dump]` and `[capture]`. docs/dumps.md explains them."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tgen import limits
from tgen.profile.expressions.tree import Expression
from tgen.profile.schema.fields import FilePath, Flag, Formula, Int, Real, Sha256, Table

Seed = Annotated[Int, Field(ge=-(1 << 63), lt=1 << 64)]


class SecondRun(Table):
    path: FilePath
    seed: Seed


class DumpTable(Table):
    path: FilePath
    """`{name}` stands for the value of that option."""
    folder: Literal["profile", "game"] = "profile"
    thread: Int | None = None
    seed: Seed | None = None
    seed_marker: Seed | None = None
    second_run: SecondRun | None = None
    same_terrain: tuple[Sha256, ...] = ()

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.seed_marker is not None and self.seed is not None:
            raise ValueError("seed_marker is the seed that the game ran with, so leave out seed.")
        if self.seed_marker is not None and not 1 << 24 <= self.seed_marker % 2**32 < 0xFF << 24:
            raise ValueError("seed_marker must be a number that is rare in memory: try 0x5EED1234.")
        if self.second_run and self.seed_marker is None:
            raise ValueError("second_run proves a seed_marker. Give one, or remove it.")
        return self


class OwnResult(Table):
    at: Formula
    size: Formula = Field(alias="bytes")


class BlockNames(Table):
    count: Formula
    at: Formula
    """The address of the C string that names id `i`."""


class CaptureTable(Table):
    at: str | Int | None = None
    result: OwnResult | None = None
    timeout: Real = Field(120.0, gt=0, le=86_400)
    block_names: BlockNames | None = None
    terminal: Flag = False
    open_files: tuple[str, ...] = Field((), max_length=limits.DATA_FILES)

    def expressions(self) -> Iterator[tuple[str, Expression]]:
        yield from ((f"capture.block_names.{key}", each) for key, each in self.block_names or ())
