"""Finding a chunk in the store, or making it and putting it there."""

import time
from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache

from tgen.emulator import EngineError, EngineName, GuestFault
from tgen.errors import TgenError
from tgen.generator import Generator, Profile
from tgen.terrain import tgc
from tgen.world import booted
from tgen.world.errors import BootError, StoreError
from tgen.world.store import Identity, Store


@dataclass(frozen=True)
class Recipe:
    """All that a worker needs to make a world's chunks."""

    profile: Profile
    identity: Identity
    engine: EngineName
    timeout: float
    store: str
    booted_seeds: int

    @property
    def generator_name(self) -> Hashable:
        return self.identity.key, self.engine, self.timeout

    @property
    def boot_seconds(self) -> float:
        return max(self.profile.boot_timeout, self.timeout)


@dataclass
class Outcome:
    """What became of one chunk. A worker's news travels in it, since only the parent logs."""

    data: bytes = b""
    generated: bool = False
    seconds: float = 0.0
    damage: str | None = None
    """Why the file that was in the store would not do."""
    store_error: StoreError | None = None
    """Why the chunk, though made, is not in the store."""
    boot_error: TgenError | None = None
    """Why no chunk of this world can be made."""

    def chunk_bytes(self) -> bytes:
        if self.boot_error:
            raise self.boot_error
        return self.data

    def filled(self) -> bool:
        if self.boot_error:
            raise BootError(f"The generator does not start. {self.boot_error}")
        if self.store_error:
            raise self.store_error
        return self.generated


def find(store: Store, world: Identity, x: int, y: int) -> Outcome:
    """An outcome with no data means that the chunk has to be made."""
    try:
        return Outcome(store.read_chunk(world.key, x, y) or b"")
    except tgc.DamagedChunkError as error:
        return Outcome(damage=str(error))
    except StoreError:
        return Outcome()  # Serving goes on without the store, and the write will say why.


def keep(store: Store, world: Identity, x: int, y: int, outcome: Outcome) -> None:
    outcome.generated = True
    try:
        store.write_chunk(world, x, y, outcome.data)
    except StoreError as error:
        outcome.store_error = error


def find_or_generate(recipe: Recipe, x: int, y: int) -> Outcome:
    """A worker's task."""
    store = _open_store(recipe.store)
    outcome = find(store, recipe.identity, x, y)
    if outcome.data:
        return outcome

    def boot() -> Generator:
        seed = recipe.identity.seed
        return Generator(recipe.profile, seed, engine=recipe.engine, timeout=recipe.timeout)

    try:
        generator = booted.get(recipe.generator_name, boot, recipe.booted_seeds)
    except EngineError:
        raise  # Not the guest's doing, so the pool tries again.
    except TgenError as error:
        return Outcome(boot_error=error)
    started = time.perf_counter()
    try:
        outcome.data = tgc.encode(generator.chunk(x, y))
    except (GuestFault, EngineError):
        raise  # The next restore undoes it.
    except Exception:
        booted.drop(recipe.generator_name)
        raise
    outcome.seconds = time.perf_counter() - started
    keep(store, recipe.identity, x, y, outcome)
    return outcome


_open_store = lru_cache(maxsize=4)(Store)
