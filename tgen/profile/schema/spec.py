"""The keys of a profile, and what each may hold. docs/profiles.md explains them."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from tgen import limits
from tgen.cubeworld.schema import ZoneAnswer, ZoneLayout
from tgen.emulator import EngineName
from tgen.emulator.cpu.values import checked_x87_control
from tgen.errors import InputError
from tgen.profile.expressions.tree import Expression, Scope, suggest
from tgen.profile.schema.bounds import ANYWHERE, Edge, Options, needs_boot, worked_out
from tgen.profile.schema.dump import CaptureTable, DumpTable
from tgen.profile.schema.export import ExportTables
from tgen.profile.schema.fields import (
    Coordinate,
    FilePath,
    Flag,
    Int,
    Location,
    Md5,
    Real,
    Sha256,
    Table,
    Word,
    to_formula,
    to_location,
)
from tgen.profile.schema.layout import GridLayout, VoxelLayout
from tgen.profile.schema.level import TileLayout
from tgen.profile.schema.options import Option, OptionValue, choose
from tgen.profile.schema.preview import LandmarkTable, PreviewTables
from tgen.profile.schema.seeds import normalize_seed, normalize_wide_seed
from tgen.profile.schema.steps import SavedName, Step
from tgen.terrain.areas import Rect
from tgen.terrain.chunk import Chunk
from tgen.terrain.level import Level
from tgen.terrain.palette import Palette
from tgen.terrain.rings import Bounds

FORMAT = 1
_OF_BINARIES = {"library", "data", "threads", "command_line", "shims"}

Layout = GridLayout | VoxelLayout | TileLayout | ZoneLayout
LAYOUT_KINDS = [get_args(each.model_fields["kind"].annotation)[0] for each in get_args(Layout)]


def _function(value: object) -> int | str | Expression:
    is_pointer = isinstance(value, str) and re.match(r"\s*(u32\b|ptr\s*\[)", value)
    return to_formula(value) if is_pointer else to_location(value)


def _profile_name(name: str) -> str:
    # It appears in URLs and in the store's paths.
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise ValueError(
            "use up to 64 letters, digits, _ . and -, starting with a letter or digit."
        )
    return name


def _code(text: object) -> bytes:
    if not isinstance(text, str) or not re.fullmatch(r"\s*([0-9a-fA-F]{2}\s*)+", text, re.ASCII):
        raise ValueError('give pairs of hexadecimal digits, such as "89 EC 5D C3".')
    return bytes.fromhex(text)


def _command_line(words: object) -> tuple[str, ...]:
    if not isinstance(words, list | tuple) or not all(isinstance(each, str) for each in words):
        raise ValueError('give a list with each argument in quotes, such as ["--size", "64"].')
    if any(re.search(r"[\x00-\x1f]", each) for each in words):
        raise ValueError("it has a control character. Write a backslash inside 'single quotes'.")
    if len(" ".join(words)) > limits.COMMAND_LINE_CHARACTERS:
        raise ValueError(f"the limit is {limits.COMMAND_LINE_CHARACTERS:,} characters.")
    return tuple(words)


def _one_or_many(value: object) -> object:
    return value if isinstance(value, list) else [value]


Function = Annotated[int | str | Expression, PlainValidator(_function), PlainSerializer(str)]


class Binary(Table):
    path: FilePath
    folder: Literal["profile", "game"] = "profile"
    sha256: Sha256 | None = None
    md5: Md5 | None = None
    same_terrain: tuple[Sha256, ...] = ()


class Library(Table):
    path: FilePath
    folder: Literal["profile", "game"] | None = None
    sha256: Sha256 | None = None
    md5: Md5 | None = None


class DataFile(Table):
    path: FilePath
    sha256: Annotated[tuple[Sha256, ...], BeforeValidator(_one_or_many)] = ()
    md5: Annotated[tuple[Md5, ...], BeforeValidator(_one_or_many)] = ()


class WorldShape(Table):
    bounds: tuple[Edge, Edge, Edge, Edge] = (0, 0, 65535, 65535)
    home: tuple[Coordinate, Coordinate] | None = None
    seed_bits: Literal[32, 64] = 32

    def normalize_seed(self, seed: int) -> int:
        return normalize_wide_seed(seed) if self.seed_bits == 64 else normalize_seed(seed)

    @property
    def formulas(self) -> list[Expression]:
        return [each for each in self.bounds if isinstance(each, Expression)]

    def bounds_in(self, scope: Scope) -> Bounds:
        x0, y0, x1, y1 = bounds = worked_out(self.bounds, scope)
        if x0 > x1 or y0 > y1:
            raise InputError("bounds is [x0, y0, x1, y1], with x0 <= x1 and y0 <= y1.")
        if self.home and self.home not in Rect(*bounds):
            raise InputError("home lies outside bounds.")
        return bounds

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if all(isinstance(each, int) for each in self.bounds):
            self.bounds_in(Options({}))
        return self


class Memory(Table):
    heap_mib: Int = Field(256, ge=1, le=limits.HEAP_BYTES // limits.MIB)
    stack_mib: Int = Field(2, ge=1, le=limits.STACK_BYTES // limits.MIB)


class Cpu(Table):
    x87_control: Annotated[Int, AfterValidator(checked_x87_control)] = 0x027F


class Patch(Table):
    at: Location
    code: Annotated[bytes, PlainValidator(_code), PlainSerializer(bytes.hex)] = Field(alias="bytes")


class Stub(Table):
    returns: Word = 0
    pops: Int = Field(0, ge=0, le=256, multiple_of=4)


class StreamOptions(Table):
    assign_string: Location


class ShimSets(Table):
    msvc_streams: StreamOptions | None = None
    sqlite: Table | None = None


class LandmarkEntry(LandmarkTable):
    generate: tuple[Step, ...] = ()


class PreviewEntry(PreviewTables):
    generate: tuple[Step, ...] = ()
    landmarks: LandmarkEntry | None = None

    @property
    def landmark_names(self) -> list[str]:
        return sorted(set(self.landmarks.names.values())) if self.landmarks else []


class KnownAnswer(ZoneAnswer):
    seed: Int
    options: dict[str, OptionValue] = Field({})
    x: Coordinate
    y: Coordinate
    values_sha256: Sha256 | None = None
    blocks_sha256: Sha256 | None = None
    tiles_sha256: Sha256 | None = None
    warn: Flag = False

    @classmethod
    def facts_of(cls, chunk: Chunk) -> dict[str, object]:
        """All that a known answer may state about it."""
        if chunk.voxels is not None:  # Colours that come from names must not change the hash.
            nameless = tuple(replace(kind, name="") for kind in chunk.palette.kinds)
            chunk = replace(chunk, palette=Palette(nameless))
        tiles = chunk.tiles if isinstance(chunk, Level) else None
        blocks = chunk.blocks if tiles is None else None
        arrays = {"values_sha256": chunk.values, "blocks_sha256": blocks, "tiles_sha256": tiles}
        return super().facts_of(chunk) | {
            key: None if array is None else hashlib.sha256(array.tobytes()).hexdigest()
            for key, array in arrays.items()
        }

    @property
    def facts(self) -> dict[str, object]:
        return self.model_dump(exclude={"seed", "options", "x", "y", "warn"}, exclude_none=True)

    @model_validator(mode="after")
    def _claims_something(self) -> Self:
        if not self.facts:
            raise ValueError("it states nothing to compare. Add blocks_sha256, for example.")
        return self


class Spec(Table):
    """All that a profile says, with the files that it extends."""

    format: Int = Field(FORMAT, ge=1, le=FORMAT)
    extends: Annotated[tuple[str, ...], BeforeValidator(_one_or_many)] = ()
    name: Annotated[str, AfterValidator(_profile_name)]
    description: str = ""
    engine: EngineName | None = None
    timeout: Real = Field(60.0, gt=0, le=86_400)
    boot_timeout: Real = Field(60.0, gt=0, le=86_400)
    binary: Binary | None = None
    dump: DumpTable | None = None
    capture: CaptureTable = CaptureTable()
    library: tuple[Library, ...] = Field((), max_length=limits.LIBRARIES)
    data: tuple[DataFile, ...] = Field((), max_length=limits.DATA_FILES)
    world: WorldShape = WorldShape()
    options: dict[SavedName, Option] = Field({}, max_length=limits.OPTIONS)
    memory: Memory = Memory()
    cpu: Cpu = Cpu()
    threads: Literal["none", "at-once"] = "none"
    command_line: Annotated[tuple[str, ...], BeforeValidator(_command_line)] = ()
    shims: ShimSets = ShimSets()
    stubs: dict[str, Stub] = Field({}, max_length=limits.STUBS)
    replace: dict[str, Annotated[tuple[Function, ...], BeforeValidator(_one_or_many)]] = Field({})
    patch: tuple[Patch, ...] = ()
    boot: tuple[Step, ...] = ()
    generate: tuple[Step, ...] = ()
    layout: Layout = Field(discriminator="kind")
    preview: PreviewEntry | None = None
    export: ExportTables = ExportTables()
    known_answer: tuple[KnownAnswer, ...] = ()

    @property
    def without_preview(self) -> Self:
        """All that may bear on a chunk, since a world's key leaves the preview out."""
        return self.model_copy(update={"preview": None})

    @cached_property
    def bounds_need_boot(self) -> bool:
        return any(needs_boot(each, self.options) for each in self.world.bounds)

    @property
    def bounds_depend_on(self) -> list[str]:
        """Options, and perhaps the seed."""
        if self.bounds_need_boot:
            return sorted(["seed", *self.options])
        return sorted({name for each in self.world.formulas for name in each.names})

    def bounds_for(self, options: Mapping[str, object]) -> Bounds:
        """The world's chunks; all that there can be, if the boot decides. An option that is not
        given has its default."""
        chosen = choose(self.options, options, self.name)
        if isinstance(self.layout, TileLayout):
            return 0, 0, 0, 0
        if self.bounds_need_boot:
            return ANYWHERE
        numbers = {name: self.options[name].number(value) for name, value in chosen.items()}
        try:
            return self.world.bounds_in(Options(numbers))
        except InputError as error:
            raise InputError(f"world.bounds: {error}") from None

    @model_validator(mode="after")
    def _has_bounds(self) -> Self:
        self.bounds_for({})
        return self

    @model_validator(mode="after")
    def _has_one_guest(self) -> Self:
        if (self.binary is None) == (self.dump is None):
            raise ValueError("binary: give either [binary] with an EXE or a DLL, or [dump].")
        foreign = _OF_BINARIES if self.dump else {"capture"}
        for key in sorted(foreign & self.model_fields_set):
            guest = "a dump, which holds all that the game had loaded" if self.dump else "a binary"
            raise ValueError(f"{key}: this does not apply to {guest}. Remove it.")
        return self

    @model_validator(mode="after")
    def _suits_a_level(self) -> Self:
        if not isinstance(self.layout, TileLayout):
            return self
        given = {*self.model_fields_set, *(f"world.{n}" for n in self.world.model_fields_set)}
        if self.world.bounds == (0, 0, 0, 0):
            given -= {"world.bounds", "world.home"}
        for key in sorted(given & {"preview", "export", "world.bounds", "world.home"}):
            raise ValueError(f"{key}: this does not apply to a level, chunk (0, 0). Remove it.")
        whole = [name for name, each in self.options.items() if not each.fractional]
        if (name := self.layout.option) and name not in whole:
            raise ValueError(f"layout.option names no whole-number option. {suggest(name, whole)}")
        return self

    @field_validator("preview")
    @classmethod
    def _share_layers(cls, entry: PreviewEntry, info: ValidationInfo) -> PreviewEntry:
        layout = info.data.get("layout")  # absent if it has a mistake of its own
        return entry.with_meanings(layout.layers) if layout else entry
