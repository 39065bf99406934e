"""What an operator can set. Each field is also the variable TGEN_<FIELD>."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import BeforeValidator, ByteSize, Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from tgen.emulator import EngineRequest
from tgen.errors import InputError
from tgen.generator import normalize_seed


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


Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_commas)]
"""Several values; in a variable, commas separate them."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TGEN_", env_ignore_empty=True, frozen=True)

    profile: Names = Field(("demo",), min_length=1)
    """Built-in names or TOML paths. The first is the default."""
    seed: int = 26879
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
    nice: int = Field(0, ge=0, le=19)
    """How far below their parent's priority the workers run."""

    @classmethod
    def load(cls, **given: Any) -> Self:
        """The values given, then for each that is None or missing its variable or default."""
        given = {name: value for name, value in given.items() if value is not None}
        try:
            return cls(**given)
        except ValidationError as error:
            problem = error.errors()[0]
            name, value = str(problem["loc"][0]), problem["input"]
            source = name if name in given else f"TGEN_{name.upper()}"
            shown = value.strip() if isinstance(value, str) else value
            reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
            raise InputError(f"Cannot use {shown!r} for {source}. {reason}.") from None

    @field_validator("seed", mode="before")
    @classmethod
    def _unsigned_seed(cls, value: Any) -> int:
        if isinstance(value, str):
            try:
                value = int(value, 16 if "x" in value.lower() else 10)
            except ValueError:
                raise ValueError("Give a whole number of 32 bits, signed or not") from None
        return normalize_seed(value)

    @field_validator("engine", "device", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("models", mode="before")
    @classmethod
    def _models_as_text(cls, value: object) -> object:
        if isinstance(value, Mapping):
            return [f"{name}={file}" for name, file in value.items()]
        return value

    @field_validator("store", mode="before")
    @classmethod
    def _store_as_text(cls, value: object) -> object:
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    @field_validator("game", "dumps", "jobs")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and Path(os.path.abspath(os.path.expanduser(path)))
