"""The keys of a profile's `[layout]`."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from tgen import limits
from tgen.generator.expressions import Expression
from tgen.generator.fields import Formula, Int, Real, Table

KINDS = ("grid", "cubeworld-zone")


class _Layout(Table):
    at: Formula

    def boot_expressions(self) -> Iterator[tuple[str, Expression]]:
        """Those worked out once, after the boot, each with its key."""
        yield from ()

    def chunk_expressions(self) -> Iterator[tuple[str, Expression]]:
        """Those worked out for every chunk, each with its key."""
        yield "layout.at", self.at


class GridLayout(_Layout):
    kind: Literal["grid"]
    size: Int = Field(ge=1, le=limits.CHUNK_SIDE)
    type: Literal["u8", "i16", "u16", "i32", "f32", "f64"]
    scale: Real = 1.0
    offset: Real = 0.0


class ZoneLayout(_Layout):
    kind: Literal["cubeworld-zone"]
    size: Literal[256] = 256
    creature_names: Formula | None = None
    object_names: Formula | None = None

    def boot_expressions(self) -> Iterator[tuple[str, Expression]]:
        for key in ("creature_names", "object_names"):
            if expression := getattr(self, key):
                yield f"layout.{key}", expression


Layout = Annotated[GridLayout | ZoneLayout, Field(discriminator="kind")]
