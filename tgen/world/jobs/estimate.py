"""What a job would cost, judged from a few of its chunks."""

import itertools
import tempfile
import time
from dataclasses import dataclass
from statistics import fmean

from tgen.errors import TgenError
from tgen.terrain.areas import Area, Coordinates
from tgen.world.jobs.job import clip
from tgen.world.service import Service
from tgen.world.world import World

SAMPLES = 8
_SAMPLED_SPAN = 65_536


@dataclass(frozen=True)
class Estimate:
    total: int
    stored: int
    seconds: float
    bytes: int


def estimate(service: Service, area: Area, post: str | None) -> Estimate:
    """The samples go to a temporary folder, so the store is only read."""
    world = service.world()
    area = clip(area, world)

    def missing(post: str | None) -> int:
        stored = world.stored_in(*area.bounds, post=post)
        return area.count - sum(place in area for place in stored)

    wanted = missing(post)
    if not wanted:
        return Estimate(area.count, area.count, 0.0, 0)
    raw = missing(None) if post else wanted
    with (
        tempfile.TemporaryDirectory(prefix="tgen-") as folder,
        Service(service.settings.model_copy(update={"store": folder})) as trial,
    ):
        times: list[float] = []
        trial.on_generated.append(times.append)
        sizes = _sample(trial.world(), area)
        seconds = raw * fmean(times) / min(service.settings.workers, wanted)
        size = raw * fmean(sizes.values())
        if post:
            post_seconds, post_size = _sample_post(trial.world(), next(iter(sizes)), post)
            seconds += wanted * post_seconds
            size += wanted * post_size
    return Estimate(area.count, area.count - wanted, round(seconds, 2), round(size))


def _sample(world: World, area: Area) -> dict[Coordinates, int]:
    """The sizes of a few chunks from across the area. Fails only if all of them do."""
    step = max(1, min(area.count, _SAMPLED_SPAN) // SAMPLES)
    places = itertools.islice(area, 0, step * SAMPLES, step)
    futures = {place: world.request(*place) for place in places}
    sizes = {}
    for place, future in futures.items():
        try:
            sizes[place] = len(future.result())
        except TgenError as error:
            failure = error
    if not sizes:
        raise failure
    return sizes


def _sample_post(world: World, place: Coordinates, post: str) -> tuple[float, int]:
    world.request(*place, post=post).result()  # Loads the model and makes the neighbours.
    world.store.remove(world.key(post))
    started = time.perf_counter()
    data = world.request(*place, post=post).result()
    return time.perf_counter() - started, len(data)
