"""Running a Python generator in a worker, for a command that has no pool of its own."""

import itertools
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from tgen.workers.loop import Loop
from tgen.workers.pool import Pool, Resident

T = TypeVar("T")


def in_worker(make: Callable[[], Iterator[T]]) -> Iterator[T]:
    """The items of `make()`, each as soon as it is ready. `make` keeps its own time limits."""
    pool = Pool(1)
    items = Resident("items", partial(_Items, make), sys.maxsize, is_generator=False)
    with closing(Loop(pool.close)) as loop:
        for index in itertools.count():
            ask = partial(pool.run, partial(_Items.at, index=index), sys.maxsize, needs=items)
            if not (found := loop.run(ask)):
                return
            yield from found


class _Items:
    def __init__(self, make: Callable[[], Iterator[Any]]) -> None:
        self._numbered = enumerate(make())

    def at(self, index: int) -> list[Any]:
        """Empty past the end. A worker that replaces a lost one skips what was given already."""
        return next(([item] for number, item in self._numbered if number == index), [])
