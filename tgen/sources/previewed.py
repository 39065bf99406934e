"""A world's previews, from the same workers and the same booted guests as its chunks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from tgen.generator import Generator
from tgen.generator.preview import cell_pieces, landmark_pieces
from tgen.sources.generated import Generated
from tgen.terrain.lattice import Lattice
from tgen.terrain.preview import Landmark, Preview, in_order, joined
from tgen.workers.loop import all_of

T = TypeVar("T")


@dataclass(frozen=True)
class Previewed:
    """Nothing is stored: a preview is quicker to make again than a chunk is to read."""

    guest: Generated

    @property
    def key(self) -> tuple[str, str | None]:
        """Changes whenever a preview could."""
        return self.guest.world.key, self.guest.world.profile.preview_fingerprint

    async def preview(self, lattice: Lattice, *, landmarks: bool = False) -> Preview:
        pieces = cell_pieces(self.guest.world.profile, lattice)
        found = await self.landmarks(lattice.blocks) if landmarks else None
        whole = joined(lattice, await self._each(_preview, pieces))
        return replace(whole, landmarks=found)

    async def landmarks(self, blocks: Lattice) -> tuple[Landmark, ...]:
        pieces = landmark_pieces(self.guest.world.profile, blocks)
        return in_order(await self._each(_landmarks, pieces))

    async def _each(
        self, function: Callable[[Lattice, Generator], T], pieces: Iterable[Lattice]
    ) -> list[T]:
        """In no order. Only a few are queued at a time, so that other work gets its turn."""
        remaining, results = iter(pieces), []

        async def work() -> None:
            for piece in remaining:
                results.append(await self.guest.run(partial(function, piece)))

        await all_of(work() for _ in range(2 * self.guest.workers.size))
        return results


def _preview(piece: Lattice, generator: Generator) -> Preview:
    return generator.preview(*piece)


def _landmarks(piece: Lattice, generator: Generator) -> tuple[Landmark, ...]:
    return generator.landmarks(piece.x, piece.y, piece.columns, piece.rows)
