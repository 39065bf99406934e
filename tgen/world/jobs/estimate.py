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
from tgen.world.settings import cores
from tgen.world.world import World

SAMPLES = 8
_SAMPLED_SPAN = 65_536


@dataclass(frozen=True)
class Estimate:
    total: int
    stored: int
    seconds: float
    bytes: int


@dataclass(frozen=True)
class _Sample:
    place: Coordinates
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
        samples = _sample(trial.world(), area)
        warm = samples[1:] or samples  # The first one paid for a worker and a boot.
        workers = min(service.settings.workers, cores(), wanted)
        seconds = raw * fmean(sample.seconds for sample in warm) / workers
        size = raw * fmean(sample.bytes for sample in samples)
        if post:
            sample = _sample_post(trial.world(), samples[0].place, post)
            seconds += wanted * sample.seconds
            size += wanted * sample.bytes
    return Estimate(area.count, area.count - wanted, round(seconds, 2), round(size))


def _sample(world: World, area: Area) -> list[_Sample]:
    """A few chunks from across the area. Fails only if all of them do."""
    step = max(1, min(area.count, _SAMPLED_SPAN) // SAMPLES)
    samples = []
    for place in itertools.islice(area, 0, step * SAMPLES, step):
        try:
            samples.append(_timed(world, place, None))
        except TgenError as error:
            failure = error
    if not samples:
        raise failure
    return samples


def _sample_post(world: World, place: Coordinates, post: str) -> _Sample:
    _timed(world, place, post)  # Loads the model and makes the neighbours.
    world.store.remove(world.key(post))
    return _timed(world, place, post)


def _timed(world: World, place: Coordinates, post: str | None) -> _Sample:
    started = time.perf_counter()
    data = world.request(*place, post=post).result()
    return _Sample(place, time.perf_counter() - started, len(data))
