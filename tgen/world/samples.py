"""Maps of ground heights from all over a profile's worlds, to train and test a model on."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tgen.neural.ground import read_ground
from tgen.world.service import Service
from tgen.world.world import World

Rows = list[list[tuple[int, int]]]

_MAPS_A_SEED = 8


def sample_maps(
    service: Service, profile: str, count: int, side: int, for_testing: bool
) -> Iterator[NDArray[np.float32]]:
    for world, areas in sample_areas(service, profile, count, side, for_testing):
        chunks = world.chunks(place for area in areas for row in area for place in row)
        for area in areas:
            rows = [[read_ground(next(chunks)).height for _ in row] for row in area]
            heights = np.block(rows)[:side, :side].astype(np.float32)
            # A world smaller than a map is mirrored.
            yield np.pad(heights, [(0, side - have) for have in heights.shape], mode="symmetric")


def sample_areas(
    service: Service, profile: str, count: int, side: int, for_testing: bool
) -> Iterator[tuple[World, list[Rows]]]:
    """Each world, and the chunks under each of its maps.

    Training takes the service's seed, then + 2, + 4 and so on; testing takes + 1, + 3...
    """
    first = service.world(profile)
    first.profile.need_terrain("heights to train on")
    for number, done in enumerate(range(0, count, _MAPS_A_SEED)):
        seed = (first.seed + 2 * number + for_testing) % (1 << first.profile.seed_bits)
        world = service.world(profile, seed)
        yield world, _areas(world, min(_MAPS_A_SEED, count - done), side)


def _areas(world: World, count: int, side: int) -> list[Rows]:
    x0, y0, x1, y1 = world.profile.bounds
    across = -(-side // world.profile.chunk_size)
    wide, high = min(across, x1 - x0 + 1), min(across, y1 - y0 + 1)
    random = np.random.default_rng(world.seed % (1 << 64))
    corners = random.integers((x0, y0), (x1 - wide + 2, y1 - high + 2), (count, 2)).tolist()
    return [[[(x + i, y + j) for i in range(wide)] for j in range(high)] for x, y in corners]
