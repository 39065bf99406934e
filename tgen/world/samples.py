"""Maps of ground heights from all over a profile's worlds, to train and test a model on."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from tgen.neural.ground import read_ground
from tgen.world.service import Service
from tgen.world.world import World

_MAPS_A_SEED = 8


def sample_maps(
    service: Service, profile: str, count: int, side: int, for_testing: bool
) -> Iterator[NDArray[np.float32]]:
    """Training takes the service's seed, then + 2, + 4 and so on; testing takes + 1, + 3..."""
    for number, done in enumerate(range(0, count, _MAPS_A_SEED)):
        seed = (service.settings.seed + 2 * number + for_testing) % (1 << 32)
        yield from _maps(service.world(profile, seed), min(_MAPS_A_SEED, count - done), side)


def _maps(world: World, count: int, side: int) -> Iterator[NDArray[np.float32]]:
    x0, y0, x1, y1 = world.profile.bounds
    across = -(-side // world.profile.chunk_size)
    wide, high = min(across, x1 - x0 + 1), min(across, y1 - y0 + 1)
    random = np.random.default_rng(world.seed)
    corners = random.integers((x0, y0), (x1 - wide + 2, y1 - high + 2), (count, 2)).tolist()
    chunks = world.chunks(
        (x + i, y + j) for x, y in corners for j in range(high) for i in range(wide)
    )
    for _ in corners:
        rows = [[read_ground(chunk).height for chunk in islice(chunks, wide)] for _ in range(high)]
        heights = np.block(rows)[:side, :side].astype(np.float32)
        # A world smaller than a map is mirrored.
        yield np.pad(heights, [(0, side - length) for length in heights.shape], mode="symmetric")
