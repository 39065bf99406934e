"""What an operator can set. Each field is also the variable TGEN_<FIELD>."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from tgen import limits
from tgen.emulator import EngineRequest
from tgen.errors import InputError
from tgen.generator import Profile, load_profile, normalize_seed
from tgen.heightmap import load_heightmap
from tgen.profile.schema.seeds import DEFAULT_SEED, normalize_wide_seed, read_seed

HEIGHTMAP_SETTINGS = (
    "heightmap",
    "heightmap_scale",
    "sea_level",
    "heightmap_mask",
    "heightmap_width",
)


def data_folder() -> Path:
    return user_data_path("tgen", appauthor=False)


def _dumps_folder() -> Path:
    checkout = Path(__file__).resolve().parents[1]
    is_checkout = (checkout / "dumps" / ".gitkeep").exists()
    return (checkout if is_checkout else data_folder()) / "dumps"


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _split_commas(value: object) -> object:
    if isinstance(value, str) and not os.path.exists(value):
        return [part.strip() for part in value.split(",") if part.strip()]
    if isinstance(value, str | os.PathLike):
        value = [value]
    if isinstance(value, list | tuple):
        return [os.fspath(part) if isinstance(part, os.PathLike) else part for part in value]
    return value


def _seed(given: Any) -> int:
    seed = read_seed(given) if isinstance(given, str) else given
    # Past 63 bits it stays as given, so that a profile of 32 refuses it.
    return max(normalize_wide_seed(seed), int(seed))


Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_commas)]
"""Several values; in a variable, commas separate them."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TGEN_", env_ignore_empty=True, frozen=True)

    profile: Names = Field(("demo",), min_length=1)
    """Built-in names or TOML paths. The first is the default."""
    heightmap: Path | None = None
    """A file of heights, in place of the profiles."""
    heightmap_scale: float | None = Field(None, gt=0, allow_inf_nan=False)
    """Blocks for each unit of its values. None chooses one to suit the file."""
    sea_level: int | Literal["none"] | None = None
    """z of its sea's highest water. None chooses that too."""
    heightmap_mask: Path | None = None
    """A picture that is white where post-processors must leave its land alone."""
    heightmap_width: int | None = Field(None, ge=1)
    """Pixels in a row of a raw file."""
    seed: int = DEFAULT_SEED
    """Unsigned if it fits in 32 bits. A profile takes `signed_seed`."""
    options: Names = ()
    """Values for the profiles' options, each NAME=VALUE."""
    engine: EngineRequest = "auto"
    store: str = Field(default_factory=lambda: str(data_folder() / "store"), min_length=1)
    """A folder, an s3:// URL, or "off"."""
    workers: int = Field(default_factory=cores, ge=1, le=1024)
    timeout: float | None = Field(None, gt=0, le=86_400)
    """Seconds a chunk. None leaves it to the profile."""
    game: Path | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    models: Names = ()
    """Post-processors beside the bundled ones, each NAME=FILE or FILE."""
    dumps: Path = Field(default_factory=_dumps_folder)
    dump_quota: ByteSize = Field(ByteSize(2 << 30), ge=0)
    jobs: Path | None = None
    """The job list's file. None keeps it with the store."""
    queue: int = Field(256, ge=1)
    """Chunks that requests may be waiting for at once."""
    booted_seeds: int = Field(8, ge=1)
    """Booted generators that one worker keeps."""
    encode_memory: ByteSize = Field(ByteSize(2 << 30), ge=1 << 20)
    """What a server may spend at once on turning chunks into files and tiles."""
    sample_seconds: float = Field(600, ge=0, le=1e9)
    """Workers' time in an hour for the far map tiles of worlds that have no preview."""
    nice: int = Field(0, ge=0, le=19)
    """How far below their parent's priority the workers run."""
    _seed_was_negative = False

    @property
    def signed_seed(self) -> int:
        """The seed with the sign that it was given: -1 and 4294967295 differ in 64 bits."""
        wraps = self._seed_was_negative and 1 << 31 <= self.seed < 1 << 32
        return self.seed - (1 << 32) if wraps else self.seed

    @property
    def given_seed(self) -> int | None:
        return self.signed_seed if "seed" in self.model_fields_set else None

    def seed_for(self, profile: Profile) -> int:
        seed = self.given_seed
        return profile.default_seed if seed is None else profile.normalize_seed(seed)

    @property
    def option_values(self) -> dict[str, str]:
        pairs = (option.partition("=") for option in self.options)
        return {name.strip(): value for name, _, value in pairs}

    @classmethod
    def load(cls, **given: Any) -> Self:
        """The values given, then for each that is None or missing its variable or default."""
        given = {name: value for name, value in given.items() if value is not None}
        if "profile" in given and given.get("heightmap"):
            raise InputError("--heightmap stands in place of --profile. Give one of them.")
        if "profile" in given:  # which wins over TGEN_HEIGHTMAP
            given = dict.fromkeys(HEIGHTMAP_SETTINGS) | given
        try:
            return cls(**given)
        except ValidationError as error:
            problem = error.errors()[0]
            name, value = str(problem["loc"][0]), problem["input"]
            source = name if name in given else f"TGEN_{name.upper()}"
            shown = value.strip() if isinstance(value, str) else value
            reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
            raise InputError(f"Cannot use {shown!r} for {source}. {reason}.") from None

    def load_profiles(self) -> list[Profile]:
        """Each with those of the options that it has. Every one must take the seed."""
        profiles = self._heightmap() or [load_profile(name, self.game) for name in self.profile]
        known = {name for profile in profiles for name in profile.options}
        for number, profile in enumerate(profiles):
            others = known - profile.options.keys()
            own = {name: value for name, value in self.option_values.items() if name not in others}
            profiles[number] = profile.with_options(own)
            self.seed_for(profiles[number])
        return profiles

    def _heightmap(self) -> list[Profile]:
        choices = self.heightmap_scale, self.sea_level, self.heightmap_mask, self.heightmap_width
        if self.heightmap:
            return [load_heightmap(self.heightmap, *choices)]
        for name in HEIGHTMAP_SETTINGS:
            if getattr(self, name) is not None:
                option = "--" + name.replace("_", "-")
                raise InputError(f"{option} goes with --heightmap. Leave it out, or add that.")
        return []

    @model_validator(mode="wrap")
    @classmethod
    def _keeps_the_sign(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        settings = validate(given)
        if isinstance(given, dict) and "seed" in given:
            settings._seed_was_negative = _seed(given["seed"]) < 0
        return settings

    @field_validator("seed", mode="before")
    @classmethod
    def _one_spelling(cls, value: Any) -> int:
        seed = _seed(value)
        return normalize_seed(seed) if -(1 << 31) <= seed < 0 else seed

    @field_validator("options")
    @classmethod
    def _are_pairs(cls, options: tuple[str, ...]) -> tuple[str, ...]:
        if not all("=" in option for option in options):
            raise ValueError("Give each option as NAME=VALUE")
        names = [option.partition("=")[0].strip() for option in options]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"The option {twice} is given more than once. Give it one value")
        return options

    @field_validator("sea_level")
    @classmethod
    def _is_a_height(cls, level: int | str | None) -> int | str | None:
        if isinstance(level, int) and abs(level) >= limits.BLOCK_Z:
            raise ValueError(f"The limit is ±{limits.BLOCK_Z - 1:,}")
        return level

    @field_validator("engine", "device", "sea_level", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("models", "options", mode="before")
    @classmethod
    def _pairs_as_text(cls, value: object) -> object:
        if isinstance(value, Mapping):
            return [f"{name}={each}" for name, each in value.items()]
        return value

    @field_validator("store", mode="before")
    @classmethod
    def _store_as_text(cls, value: object) -> object:
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    @field_validator("game", "dumps", "jobs", "heightmap", "heightmap_mask")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and Path(os.path.abspath(os.path.expanduser(path)))
