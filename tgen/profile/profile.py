"""A profile joined to the files that it names."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from tgen.emulator import EngineChoice, EngineError, EngineName, EngineRequest, choose_engine
from tgen.emulator.images.pe import Image, read_image
from tgen.errors import InputError, OutsideWorldError
from tgen.profile.dump_file import DumpFile, dump_path, find_dump, only_seed, with_block_names
from tgen.profile.expressions.tree import Number
from tgen.profile.fingerprint import digest_of, meaning_of
from tgen.profile.hashed_files import HashedFile
from tgen.profile.schema.bounds import ANYWHERE
from tgen.profile.schema.level import TileLayout
from tgen.profile.schema.options import Option, OptionValue, choose
from tgen.profile.schema.seeds import DEFAULT_SEED, whole_number
from tgen.profile.schema.spec import PreviewEntry, Spec
from tgen.terrain.areas import Rect
from tgen.terrain.level import not_for_levels
from tgen.terrain.rings import Bounds


@dataclass(frozen=True)
class Profile:
    """How to get chunks out of one guest. It holds paths and hashes, so it pickles small."""

    source: str
    """What `load_profile` takes to load it again: a built-in name or an absolute path."""
    fingerprint: str
    """Changes with anything but the seed that could change a chunk, the options included."""
    spec: Spec = field(repr=False, compare=False)
    binary: HashedFile = field(repr=False)
    """Or the dump."""
    data: tuple[HashedFile, ...] = field(repr=False)
    warnings: tuple[str, ...] = field(repr=False)
    libraries: tuple[HashedFile, ...] = field(default=(), repr=False)
    option_values: Mapping[str, OptionValue] = field(default_factory=dict, hash=False)
    """Of every option, defaults included. `source` alone gives the defaults."""
    toml_files: tuple[Path, ...] = field(default=(), repr=False, compare=False)
    """Those that were read for it: of every build, and all that they extend."""
    _without_options: str = field(default="", repr=False)
    """The hash of all else that is in the fingerprint, but a dump."""
    dump_folder: Path = field(default=Path(), repr=False, compare=False)
    booted_bounds: Bounds | None = field(default=None, repr=False, compare=False)
    """What one seed's boot gave, where `world.bounds` needs that."""

    @property
    def dump(self) -> DumpFile | None:
        return self.binary if isinstance(self.binary, DumpFile) else None

    @property
    def bits(self) -> int:
        """The guest's width."""
        return self.dump.bits if self.dump else 32

    @cached_property
    def only_seed(self) -> int | None:
        """That of a dump whose profile cannot set another."""
        return only_seed(self.spec, self.dump.record) if self.dump else None

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def description(self) -> str:
        return self.spec.description

    @property
    def engine(self) -> EngineName | None:
        return self.spec.engine

    @property
    def timeout(self) -> float:
        return self.spec.timeout

    @property
    def boot_timeout(self) -> float:
        return self.spec.boot_timeout

    @property
    def chunk_size(self) -> int:
        return self.spec.layout.size

    @property
    def level(self) -> TileLayout | None:
        """The layout, if the world is one flat level and not terrain."""
        return self.spec.layout if isinstance(self.spec.layout, TileLayout) else None

    def need_terrain(self, what: str) -> None:
        """Refuse `what` for a level."""
        if self.level:
            raise not_for_levels(what)

    @cached_property
    def bounds(self) -> tuple[int, int, int, int]:
        """x0, y0, x1, y1, inclusive."""
        if self.lacks_bounds:
            raise InputError(
                f"The bounds of {self.name} come from its boot. Take them from the profile of a "
                "World or a Generator."
            )
        return self.booted_bounds or self.spec.bounds_for(self.option_values)

    @property
    def lacks_bounds(self) -> bool:
        return self.spec.bounds_need_boot and not self.booted_bounds

    def with_bounds(self, bounds: Bounds | None) -> "Profile":
        return replace(self, booted_bounds=bounds)

    @property
    def home(self) -> tuple[int, int]:
        x0, y0, x1, y1 = self.bounds
        return self.spec.world.home or ((x0 + x1 + 1) // 2, (y0 + y1 + 1) // 2)

    @property
    def files(self) -> tuple[HashedFile, ...]:
        """Every file that the guest is made of or may read."""
        return (self.binary, *self.libraries, *self.data)

    def read_images(self) -> list[Image]:
        """The binary, then the libraries. A dump has none."""
        files = () if self.dump else (self.binary, *self.libraries)
        return [read_image(each.read(), each.path.name) for each in files]

    @property
    def preview(self) -> PreviewEntry | None:
        """What the profile says of its preview, if it has one."""
        return self.spec.preview

    @cached_property
    def preview_fingerprint(self) -> str | None:
        """As `fingerprint`, for previews. A build with the same terrain may preview otherwise."""
        if self.preview is None:
            return None
        entry = meaning_of(self.spec, include={"preview"})["preview"]
        return digest_of(
            [self.fingerprint, self.dump.world if self.dump else self.binary.sha256, entry]
        )

    @property
    def seed_bits(self) -> int:
        return self.spec.world.seed_bits

    @property
    def default_seed(self) -> int:
        return DEFAULT_SEED if self.only_seed is None else self.only_seed

    def normalize_seed(self, seed: int) -> int:
        """The one spelling of a seed: unsigned if it has 32 bits, and signed if 64."""
        seed = self.spec.world.normalize_seed(seed)
        if self.only_seed not in (None, seed):
            raise InputError(
                f"The dump of {self.name} is the world of seed {self.only_seed} alone. If the game "
                f"ran with seed {seed}, say so in dump.seed. For other seeds, the profile needs a "
                "step that uses `seed`, or dump.seed_marker."
            )
        return seed

    @property
    def options(self) -> Mapping[str, Option]:
        return self.spec.options

    @property
    def option_numbers(self) -> dict[str, Number]:
        """What each option is in expressions."""
        return {name: self.options[name].number(v) for name, v in self.option_values.items()}

    def with_options(self, values: Mapping[str, object]) -> "Profile":
        """This profile with some options changed. A value may be a number, or text as typed."""
        chosen = choose(self.options, {**self.option_values, **values}, self.name)
        if chosen == self.option_values:
            return self
        self.spec.bounds_for(chosen)  # refuses values that leave no world
        changed = replace(self, option_values=chosen, booted_bounds=None)
        if (table := self.spec.dump) and self.dump:
            if dump_path(self.dump_folder, table.path, chosen).absolute() == self.dump.path:
                return changed.with_dump(self.dump)
            return changed.with_dump(find_dump(self.source, self.dump_folder, table.path, chosen))
        return replace(
            changed, fingerprint=digest_of([self._without_options, changed.option_numbers])
        )

    def with_dump(self, dump: DumpFile) -> "Profile":
        worlds = self.spec.dump.same_terrain if self.spec.dump else ()
        world = worlds[0] if dump.world in worlds else dump.world
        fingerprint = digest_of([self._without_options, world, self.option_numbers])
        spec = with_block_names(self.spec, dump)
        return replace(self, spec=spec, binary=dump, fingerprint=fingerprint)

    def engine_for(self, requested: EngineRequest) -> EngineChoice:
        """A pin is part of the fingerprint, so it wins over whatever is requested."""
        if self.engine is None:
            return choose_engine(requested, self.bits)
        try:
            name = choose_engine(self.engine, self.bits).name
        except EngineError as error:
            raise EngineError(
                f"The profile {self.name} pins the {self.engine} engine, so --engine cannot help. "
                f"{choose_engine().reason} Remove `engine` from the profile, for another world."
            ) from error
        ignored = "" if requested in ("auto", name) else f", so --engine {requested} does not apply"
        return EngineChoice(name, f"the profile pins it{ignored}")

    def check(self, x: int, y: int) -> None:
        """Where the bounds are not known yet, the generator checks again."""
        x0, y0, x1, y1 = bounds = ANYWHERE if self.lacks_bounds else self.bounds
        if (whole_number("x", x), whole_number("y", y)) not in Rect(*bounds):
            if self.level:
                raise OutsideWorldError(
                    f"{self.name} serves levels, and each is chunk (0, 0), not ({x}, {y}). "
                    "The seed and the options choose the level."
                )
            raise OutsideWorldError(
                f"Chunk ({x}, {y}) lies outside the world of {self.name}. "
                f"Use x from {x0} to {x1} and y from {y0} to {y1}."
            )
