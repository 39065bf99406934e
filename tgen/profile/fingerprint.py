"""The hash of all that could change a chunk. Stored worlds' keys depend on it."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from tgen.profile.hashed_files import HashedFile
from tgen.profile.schema.bounds import written
from tgen.profile.schema.spec import Spec

BEHAVIOUR = (1, "5ee80b03d87cd78943db9c10832b88e97bab5f2e36bbfc860e2ff13b51855dfc")
"""The version of what the C runtime, the shims, the steps and the layouts do to a chunk.

It is in every fingerprint, so raising the number orphans every store. Do that only if a chunk that
could be made before now comes out otherwise. The text is fixed: released keys hashed it.
"""

_NO_BEARING = {
    "format",
    "name",
    "description",
    "timeout",
    "boot_timeout",
    "known_answer",
    "extends",
}
_NO_BEARING |= {
    "binary",
    "library",
    "data",
    "dump",
    "capture",
    "world",
    "options",
    "preview",
    "export",
}
"""The keys that change no chunk, or that the fingerprint takes in another form."""


def fingerprint_of_files(
    spec: Spec,
    binary: HashedFile,
    libraries: Sequence[HashedFile],
    data: Sequence[HashedFile],
    names: list[list[str]],
) -> str:
    meaning = meaning_of(spec, exclude=_NO_BEARING)
    if libraries:
        meaning["library"] = [(file.path.name.lower(), file.sha256) for file in libraries]
    if names:
        meaning["data"] = names
    files = [(file.path.name.lower(), file.sha256) for file in data]
    builds = spec.binary.same_terrain if spec.binary else ()
    build = builds[0] if binary.sha256 in builds else binary.sha256
    return digest_of([*BEHAVIOUR, build, files, _edges(spec), meaning])


def fingerprint_of_dump_steps(spec: Spec) -> str:
    """All of a dump's fingerprint but the dump itself and the options."""
    assert spec.dump
    own = spec.dump.model_dump(include={"thread", "seed_marker"}, exclude_defaults=True)
    return digest_of([*BEHAVIOUR, _edges(spec), meaning_of(spec, exclude=_NO_BEARING), own])


def _edges(spec: Spec) -> list[int | str]:
    return [written(each) for each in spec.world.bounds]


def meaning_of(spec: Spec, **which: Any) -> dict[str, Any]:
    """Defaults are left out, so that a key added in a later version keeps stores valid."""

    def tidy(table: dict[str, Any]) -> dict[str, Any]:
        is_default = spec.binary and table.get("returns") == "u32"  # as wide as a pointer
        return {key: value for key, value in table.items() if key != "returns" or not is_default}

    text = json.dumps(spec.model_dump(mode="json", exclude_defaults=True, **which))
    meaning: dict[str, Any] = json.loads(text, object_hook=tidy)
    return meaning | spec.world.model_dump(exclude_defaults=True, include={"seed_bits"})


def digest_of(parts: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
