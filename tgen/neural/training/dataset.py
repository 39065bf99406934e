"""The data set: maps of ground heights with the simulator's change, in one HDF5 file.

/train/KIND/heights  [n, MAP, MAP]      /test/KIND/...  the same, from other seeds
/train/KIND/change   [n, CORE, CORE]    the middle of each map, where the simulator is sound
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from tgen.errors import InputError
from tgen.files import atomic_write
from tgen.neural.synthetic import synthetic_terrain
from tgen.neural.training.simulator import HALO, Heights, simulate

MAP = 512
CORE = MAP - 2 * HALO
SYNTHETIC = "synthetic"
_PREFETCHED = 8

Batch = tuple[Heights, Heights]


@dataclass(frozen=True)
class MapSet:
    """`count` maps of one kind for one side of the split. `maps` is only drawn on when needed."""

    split: str
    name: str
    count: int
    maps: Iterable[Heights]


def synthetic_maps(split: str, count: int) -> MapSet:
    # Even seeds train and odd seeds test, so no size of data set makes them meet.
    seeds = range(split == "test", 2 * count, 2)
    return MapSet(split, SYNTHETIC, count, (synthetic_terrain(MAP, seed) for seed in seeds))


def build(path: Path, map_sets: Iterable[MapSet], advance: Callable[[], None]) -> None:
    with atomic_write(path) as partial, h5py.File(partial, "w") as file:
        for map_set in map_sets:
            group = file.create_group(f"{map_set.split}/{map_set.name}")
            heights = group.create_dataset("heights", (map_set.count, MAP, MAP), "f4")
            change = group.create_dataset("change", (map_set.count, CORE, CORE), "f4")
            for index, ground in enumerate(map_set.maps):
                heights[index] = ground
                change[index] = simulate(ground)[HALO:-HALO, HALO:-HALO]
                advance()


def read(path: Path, split: str, most: int | None = None) -> dict[str, Batch]:
    """Each kind's first `most` maps and their changes."""
    with _open(path) as file:
        return {
            name: (group["heights"][:most], group["change"][:most])
            for name, group in file[split].items()
        }


def batches(path: Path, steps: range, size: int, crop: int, halo: int) -> Iterator[Batch]:
    """For each step, heights [size, 1, crop, crop] and the change inside `halo`, read ahead.

    A batch depends on its step alone, so a resumed run sees what an unbroken one would.
    """
    with _open(path) as file, ThreadPoolExecutor(1) as reader:
        groups = [(group["heights"], group["change"]) for group in file["train"].values()]
        maps = [(*group, index) for group in groups for index in range(len(group[0]))]

        def draw(step: int) -> Batch:
            random = np.random.default_rng(step)
            chosen = random.integers(len(maps), size=size)
            heights, change = zip(
                *(_crop(maps[i], crop, halo, random) for i in chosen), strict=True
            )
            return np.stack(heights)[:, None], np.stack(change)[:, None]

        ahead: deque[Future[Batch]] = deque()
        for step in steps:
            ahead.append(reader.submit(draw, step))
            if len(ahead) > _PREFETCHED:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def _open(path: Path) -> h5py.File:
    try:
        return h5py.File(path, "r")
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error}. Delete it to have it built again."
        ) from None


def _crop(
    stored: tuple[h5py.Dataset, h5py.Dataset, int],
    crop: int,
    halo: int,
    random: np.random.Generator,
) -> Batch:
    """A piece of one map, turned and flipped at random."""
    heights, change, index = stored
    inner, border = crop - 2 * halo, HALO - halo
    y, x = random.integers(CORE - inner + 1, size=2)
    ground = heights[index, y + border : y + border + crop, x + border : x + border + crop]
    target = change[index, y : y + inner, x : x + inner]
    turns, direction = int(random.integers(4)), random.choice((1, -1))
    return np.rot90(ground - ground[0, 0], turns)[::direction], np.rot90(target, turns)[::direction]
