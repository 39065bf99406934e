"""What a job would cost, judged from a few of its chunks."""

import itertools
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from tgen.errors import TgenError
from tgen.jobs.job import clip
from tgen.settings import cores
from tgen.sources.backend import Backend
from tgen.sources.spec import WorldSpec
from tgen.sources.stored import Stored
from tgen.terrain.areas import Area
from tgen.terrain.rings import Coordinates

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


def estimate(backend: Backend, world: WorldSpec, area: Area) -> Estimate:
    """The samples go to a temporary folder, so the store is only read."""
    area, post = clip(area, world), world.post_name

    def missing(post: str | None) -> int:
        stored = backend.source(world.profile, world.seed, post).stored_in(*area.bounds)
        return area.count - sum(place in area for place in stored)

    wanted = missing(post)
    if not wanted:
        return Estimate(area.count, area.count, 0.0, 0)
    raw = missing(None) if post else wanted
    with (
        tempfile.TemporaryDirectory(prefix="tgen-") as folder,
        closing(Backend(backend.settings.model_copy(update={"store": folder}))) as trial,
    ):
        samples = _sample(trial, trial.source(world.profile, world.seed), area)
        warm = samples[1:] or samples  # The first one paid for a worker and a boot.
        seconds = raw * fmean(sample.seconds for sample in warm)
        size = raw * fmean(sample.bytes for sample in samples)
        if post:
            processed = trial.source(world.profile, world.seed, post)
            _timed(trial, processed, samples[0].place)  # Loads the model and makes the neighbours.
            trial.store.remove(world.key)
            sample = _timed(trial, processed, samples[0].place)
            seconds += wanted * sample.seconds
            size += wanted * sample.bytes
    seconds /= min(backend.settings.workers, cores(), wanted)
    return Estimate(area.count, area.count - wanted, round(seconds, 2), round(size))


def _sample(trial: Backend, source: Stored, area: Area) -> list[_Sample]:
    """A few chunks from across the area. Fails only if all of them do."""
    step = max(1, min(area.count, _SAMPLED_SPAN) // SAMPLES)
    samples = []
    for place in itertools.islice(area, 0, step * SAMPLES, step):
        try:
            samples.append(_timed(trial, source, place))
        except TgenError as error:
            failure = error
    if not samples:
        raise failure
    return samples


def _timed(trial: Backend, source: Stored, place: Coordinates) -> _Sample:
    started = time.perf_counter()
    data = trial.loop.run(partial(source.chunk, *place))
    return _Sample(place, time.perf_counter() - started, len(data))
