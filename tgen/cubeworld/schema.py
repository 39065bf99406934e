"""The keys of a profile that are Cube World's own. docs/cube-world.md explains them."""

import hashlib
from typing import Literal

from pydantic import Field

from tgen.cubeworld.groups import FIXED_GROUPS
from tgen.profile.schema.fields import Formula, Int, Sha256, Table
from tgen.profile.schema.layout import BaseLayout
from tgen.profile.schema.layout_tables import Keyed
from tgen.terrain.chunk import Chunk


class FullRecords(Table):
    item_names: Formula | None = None
    id_offset: Int = Field(0, ge=0, lt=2**63)


class ZoneLayout(BaseLayout):
    kind: Literal["cubeworld-zone"]
    at: Formula
    size: Literal[256] = 256
    creature_names: Formula | None = None
    object_names: Formula | None = None
    full_records: FullRecords | None = None

    @property
    def entity_groups(self) -> list[str]:
        return [*FIXED_GROUPS, *self.entities]

    def boot_expressions(self) -> Keyed:
        for key in ("creature_names", "object_names"):
            if expression := getattr(self, key):
                yield f"layout.{key}", expression
        if self.full_records and self.full_records.item_names:
            yield "layout.full_records.item_names", self.full_records.item_names

    def chunk_expressions(self) -> Keyed:
        yield "layout.at", self.at
        yield from super().chunk_expressions()


class ZoneAnswer(Table):
    """What a `[[known_answer]]` may state about a zone."""

    static_objects: Int | None = None
    first_static_object: str | None = None
    static_objects_sha256: Sha256 | None = None

    @classmethod
    def facts_of(cls, chunk: Chunk) -> dict[str, object]:
        lines = [
            " ".join(map(str, (each.type, *each.position, each.orientation))) + "\n"
            for each in chunk.static_objects
        ]
        return {
            "static_objects": len(lines),
            "first_static_object": lines[0].strip() if lines else None,
            "static_objects_sha256": hashlib.sha256("".join(lines).encode()).hexdigest(),
        }
