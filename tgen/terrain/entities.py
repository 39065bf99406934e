"""What stands on the terrain. Positions are world (x, y, z), in 1/65536 of a block."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

UNITS_PER_BLOCK = 65536


class _WithUnit:
    """Tells OpenAPI the unit. The GPU check uses chunks without pydantic, so this is no `Field`."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return handler(schema) | {"description": "World x, y and z, in 1/65536 of a block."}


Position = Annotated[tuple[int, int, int], _WithUnit()]
Fields = Mapping[str, Any]
"""Numbers, truth values, texts and None, and tuples and mappings of those."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Entity:
    """A record whose fields the profile declares. `group` names the array that it came from."""

    group: str
    position: Position
    fields: Fields = field(default_factory=dict, hash=False)


def printable(text: str) -> str:
    """A guest's UTF-16 may hold half of a surrogate pair, which is not valid in UTF-8."""
    return text.encode(errors="replace").decode()


def printable_fields(fields: Fields) -> dict[str, Any]:
    return {key: printable(each) if isinstance(each, str) else each for key, each in fields.items()}
