"""A post-processor as users name it, such as `erode` or `mountains:0.5`."""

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
from tgen.neural.steps import Processor
from tgen.neural.tile_grid import TileGrid
from tgen.terrain.areas import Area
from tgen.terrain.rings import Coordinates

if TYPE_CHECKING:  # It loads ONNX Runtime, which a raw world never needs.
    from tgen.neural.model import Model

MOUNTAINS = "mountains"
MOUNTAINS_VERSION = 1
"""Part of a stored chunk's key. Raise it when `mountains` would give other blocks or layers."""
WEAKEST, USUAL, STRONGEST = 0.1, 1, 2


@dataclass(frozen=True)
class PostProcessor:
    model_name: str
    file: ModelFile
    strength: float | None = None
    """Only `mountains` has one."""

    @classmethod
    def of(cls, name: str, file: ModelFile, strength: str | None) -> "PostProcessor":
        """`strength` is what was typed after the colon, if anything."""
        # An operator's own model may have had the name first.
        if name == MOUNTAINS and file.path == ERODE:
            return cls(name, file, USUAL if strength is None else _read_strength(strength))
        if strength is not None:
            raise InputError(f"The post-processor {name} has no strength. Ask for {name} alone.")
        return cls(name, file)

    @property
    def name(self) -> str:
        """The same, however the strength was typed."""
        is_plain = self.strength in (None, USUAL)
        return self.model_name if is_plain else f"{self.model_name}:{self.strength:g}"

    @cached_property
    def fingerprint(self) -> str:
        if self.strength is None:
            return self.file.fingerprint
        parts = f"{MOUNTAINS}:{MOUNTAINS_VERSION}:{self.strength:g}:{self.file.fingerprint}"
        return hashlib.sha256(parts.encode()).hexdigest()

    @property
    def layers(self) -> Mapping[str, tuple[float, float]]:
        """Those that it adds to a chunk."""
        return {} if self.strength is None else mountains.LAYERS

    @property
    def description(self) -> str:
        if self.strength is not None:
            return "Branching valleys that drain, with rock, scree and snow painted anew."
        bundled = {ERODE: "Gullies and sharp ridges.", ERODE_1: "The earlier weights of erode."}
        return bundled.get(self.file.path, "A model of this server's own.")

    def order(self, area: Area, chunk_size: int) -> Iterator[Coordinates]:
        """The area's chunks, in an order that lets them share their work."""
        return iter(area) if self.strength is None else by_districts(area, chunk_size)

    def processor(self, model: "Model", chunks: TileGrid) -> Processor:
        from tgen.neural.mountains.processor import Mountains
        from tgen.neural.stage import Stage

        if self.strength is None:
            return Stage(chunks, model.tiling, infers_apart=model.batch > 1)
        return Mountains(chunks, self.strength)


def _read_strength(text: str) -> float:
    """Hundredths at the finest, since each strength is a world of its own in the store."""
    if re.fullmatch(r"\+?(?=.*[0-9])[0-9]{0,9}(\.[0-9]{0,20})?", text.strip()):
        hundredths = Decimal(text.strip()) * 100
        if hundredths % 1 == 0 and WEAKEST <= (strength := int(hundredths) / 100) <= STRONGEST:
            return strength
    raise InputError(
        f"{text[:30]!r} is no strength for {MOUNTAINS}. Give a number from {WEAKEST} to "
        f"{STRONGEST} with at most two decimals, as in {MOUNTAINS}:0.5."
    )
