"""A profile's dump: where it is, which world it holds, and which seeds it can serve."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from tgen.emulator.cpu.conventions import Abi
from tgen.emulator.dump_machine import PROCESSES
from tgen.emulator.images.dump import Dump
from tgen.emulator.images.dump_files import open_dump
from tgen.profile.expressions.tree import suggest
from tgen.profile.hashed_files import HashedFile, find_file
from tgen.profile.reading import ProfileError
from tgen.profile.schema.layout import VoxelLayout
from tgen.profile.schema.outline import expressions, steps
from tgen.profile.schema.spec import Spec
from tgen.profile.schema.steps import Check

_OPTION = re.compile(r"\{(\w+)\}")


class CaptureRecord(BaseModel):
    """What `tgen capture` keeps in a dump."""

    world: str = ""
    """The same for every capture that gives the same terrain from the same files and command."""
    seed: int | None = None
    """The one that the command was given."""
    proven_steps: str = ""
    """The `steps_digest` with which replacing the marker gave a second run's terrain."""
    result_sha256: str | None = None
    seconds: float = 0.0
    """The game's own, for the call at the breakpoint."""
    block_names: dict[int, str] = {}
    facts: dict[str, Any] = {}
    """What a built-in game told of itself."""


@dataclass(frozen=True)
class DumpFile(HashedFile):
    """Its `sha256` is of the memory, however the file holds that."""

    system: str
    bits: int
    record: CaptureRecord
    stamp: tuple[int, int]

    @classmethod
    def of(cls, path: Path) -> Self:
        stamp, contents = _stamp(path), open_dump(path).contents
        try:
            record = CaptureRecord.model_validate(contents.capture)
        except ValidationError:
            raise ProfileError(f"{path.name} is damaged. Capture the game again.") from None
        return cls(
            path.absolute(), contents.sha256, "", contents.system, contents.bits, record, stamp
        )

    def __hash__(self) -> int:
        return hash((self.path, self.sha256))

    @property
    def abi(self) -> Abi:
        return PROCESSES[self.system].abis[self.bits]

    @property
    def world(self) -> str:
        return self.record.world or self.sha256

    def open(self) -> Dump:
        if (dump := open_dump(self.path)).contents.sha256 != self.sha256:
            raise self.changed()
        return dump

    def check(self) -> None:
        if _stamp(self.path) != self.stamp:
            raise self.changed()


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat() if path.exists() else None
    return (status.st_size, status.st_mtime_ns) if status else (0, 0)


def options_in(path: str) -> list[str]:
    return _OPTION.findall(path)


def dump_path(folder: Path, path: str, values: Mapping[str, object]) -> Path:
    """Whether or not it exists."""
    for name in set(options_in(path)) - values.keys():
        raise ProfileError(f"dump.path: there is no option '{name}'. {suggest(name, values)}")
    relative = _OPTION.sub(lambda match: str(values[match[1]]), path)
    return find_file(folder, relative) or folder / relative


def find_dump(source: str, folder: Path, path: str, values: Mapping[str, object]) -> DumpFile:
    if not (found := dump_path(folder, path, values)).is_file():
        command = f"tgen capture --profile {source}" + " -- COMMAND" * (Path(source).suffix != "")
        raise ProfileError(
            f"There is no dump at {found}. On Linux, make it with: {command}. "
            "Or copy there a core, or a minidump with full memory."
        )
    return DumpFile.of(found)


def is_used(spec: Spec, name: str) -> bool:
    """Whether it can bear on a chunk, which it cannot from a check that only warns."""
    idle = tuple(f"{key}." for key, step in steps(spec) if isinstance(step, Check) and step.warn)
    found = expressions(spec.without_preview)
    return any(name in each.names for key, each in found if not key.startswith(idle))


def only_seed(spec: Spec, record: CaptureRecord) -> int | None:
    """A dump is one seed's world, unless its profile sets the seed. An unknown one is called 0."""
    assert spec.dump
    if is_used(spec, "seed") or spec.dump.seed_marker is not None:
        return None
    known = {spec.world.normalize_seed(s) for s in (spec.dump.seed, record.seed) if s is not None}
    if len(known) > 1:
        raise ProfileError(
            f"dump.seed: the dump was captured with seed {record.seed}. Capture the game again."
        )
    return min(known, default=0)


def with_block_names(spec: Spec, dump: DumpFile) -> Spec:
    """A palette by name gets its ids from the dump."""
    if not (isinstance(spec.layout, VoxelLayout) and spec.layout.named_blocks):
        return spec
    try:
        if dump.record.block_names:
            return spec.model_copy(
                update={"layout": spec.layout.with_names(dump.record.block_names)}
            )
    except ValueError as error:
        raise ProfileError(str(error)) from None
    raise ProfileError(
        f"layout.named_blocks: {dump.path.name} has no names of blocks. Make it with tgen capture."
    )


def steps_digest(spec: Spec) -> str:
    """All that a proof of the marker depends on."""
    keys = {"boot": True, "generate": True, "dump": {"seed_marker"}, "world": {"seed_bits"}}
    text = spec.model_dump_json(include=keys, exclude_defaults=True)  # type: ignore[arg-type]
    return hashlib.sha256(text.encode()).hexdigest()
