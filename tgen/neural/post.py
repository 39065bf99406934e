"""A post-processor as users name it, such as `erode` or `rivers:0.5,water=2`."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING

from tgen.errors import InputError
from tgen.neural import mountains
from tgen.neural.catalog import ERODE, ERODE_1, ModelFile
from tgen.neural.mountains.districts import by_districts
from tgen.neural.rivers import Climate
from tgen.neural.steps import Processor
from tgen.neural.tile_grid import TileGrid
from tgen.terrain.areas import Area
from tgen.terrain.rings import Coordinates

if TYPE_CHECKING:  # It loads ONNX Runtime, which a raw world never needs.
    from tgen.neural.model import Model

MOUNTAINS, RIVERS = "mountains", "rivers"
VERSIONS = {MOUNTAINS: 1, RIVERS: 1}
"""Part of a stored chunk's key. Raise one when it would give other blocks or layers."""
MOST_WATER = 4
WEAKEST, USUAL, STRONGEST = 0.1, 1, 2


@dataclass(frozen=True)
class PostProcessor:
    model_name: str
    file: ModelFile
    strength: float | None = None
    """Only `mountains` and `rivers` have one."""
    climate: Climate | None = None
    """Only `rivers` has one."""

    @classmethod
    def of(cls, name: str, file: ModelFile, strength: str | None) -> "PostProcessor":
        """`strength` is what was typed after the colon, if anything."""
        # An operator's own model may have had the name first.
        if name == MOUNTAINS and file.path == ERODE:
            return cls(name, file, USUAL if strength is None else _read_strength(name, strength))
        if name == RIVERS and file.path == ERODE:
            return cls(name, file, *_read_controls(strength))
        if strength is not None:
            raise InputError(f"The post-processor {name} has no strength. Ask for {name} alone.")
        return cls(name, file)

    @property
    def name(self) -> str:
        """The same, however the controls were typed."""
        controls = [] if self.strength in (None, USUAL) else [f"{self.strength:g}"]
        if self.climate and self.climate.water != Climate().water:
            controls.append(f"water={self.climate.water:g}")
        if self.climate and self.climate.snow is not None:
            controls.append(f"snow={self.climate.snow}")
        return f"{self.model_name}:{','.join(controls)}" if controls else self.model_name

    @cached_property
    def fingerprint(self) -> str:
        if self.strength is None:
            return self.file.fingerprint
        name = self.model_name
        parts = f"{name}:{VERSIONS[name]}:{self.strength:g}:{self.file.fingerprint}"
        if self.climate:
            parts += f":{self.climate.water:g}:{self.climate.snow}"
        return hashlib.sha256(parts.encode()).hexdigest()

    @property
    def layers(self) -> Mapping[str, tuple[float, float]]:
        """Those that it adds to a chunk."""
        return {} if self.strength is None else mountains.LAYERS

    @property
    def description(self) -> str:
        if self.climate:
            return "The valleys of mountains, with rivers and lakes in them."
        if self.strength is not None:
            return "Branching valleys that drain, with rock, scree and snow painted anew."
        bundled = {ERODE: "Gullies and sharp ridges.", ERODE_1: "The earlier weights of erode."}
        return bundled.get(self.file.path, "A model of this server's own.")

    def order(self, area: Area, chunk_size: int) -> Iterator[Coordinates]:
        """The area's chunks, in an order that lets them share their work."""
        return iter(area) if self.strength is None else by_districts(area, chunk_size)

    def processor(
        self, model: "Model", chunks: TileGrid, heightmap: tuple[int, int] | None = None
    ) -> Processor:
        """`heightmap` is the size of the one that the world was read from."""
        from tgen.neural.mountains.processor import Mountains
        from tgen.neural.rivers.processor import Rivers
        from tgen.neural.stage import Stage

        is_heightmap = heightmap is not None
        if self.strength is None:
            return Stage(chunks, model.tiling, model.batch > 1, is_heightmap)
        if self.climate is None:
            return Mountains(chunks, self.strength, is_heightmap=is_heightmap)
        return Rivers(
            chunks, self.strength, is_heightmap=is_heightmap, climate=self.climate, size=heightmap
        )


def _read_controls(text: str | None) -> tuple[float, Climate]:
    given: dict[str, str] = {}
    for part in [] if text is None else re.split("[,:]", text):
        name, _, value = part.rpartition("=")
        name = name.strip().lower() or "strength"
        if name not in ("strength", "water", "snow") or name in given:
            raise InputError(
                f"{RIVERS} cannot take {part[:30]!r}. Give a strength, water and snow, each at "
                f"most once, as in {RIVERS}:0.5,water=2,snow=120."
            )
        given[name] = value.strip()
    if (water := _hundredths(given.get("water", "1"), 0, MOST_WATER)) is None:
        raise InputError(
            f"{given['water'][:30]!r} is no amount of water. Give a number from 0 to {MOST_WATER} "
            f"with at most two decimals, as in {RIVERS}:water=2."
        )
    snow = given.get("snow")
    if snow is not None and not re.fullmatch("[+-]?[0-9]{1,6}", snow):
        raise InputError(
            f"{snow[:30]!r} is no snow line. Give its z as a whole number of up to six digits, as "
            f"in {RIVERS}:snow=120."
        )
    climate = Climate(water, None if snow is None else int(snow))
    return _read_strength(RIVERS, given.get("strength", str(USUAL))), climate


def _read_strength(name: str, text: str) -> float:
    if (strength := _hundredths(text, WEAKEST, STRONGEST)) is None:
        raise InputError(
            f"{text[:30]!r} is no strength for {name}. Give a number from {WEAKEST} to "
            f"{STRONGEST} with at most two decimals, as in {name}:0.5."
        )
    return strength


def _hundredths(text: str, least: float, most: float) -> float | None:
    """Nothing finer, since each number is a world of its own in the store."""
    if re.fullmatch(r"\+?(?=.*[0-9])[0-9]{0,9}(\.[0-9]{0,20})?", text.strip()):
        hundredths = Decimal(text.strip()) * 100
        if hundredths % 1 == 0 and least <= (number := int(hundredths) / 100) <= most:
            return number
    return None
