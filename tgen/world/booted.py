"""The generators that this worker process keeps booted, so that a seed boots once."""

from collections.abc import Callable, Hashable

from tgen.generator import Generator

_generators: dict[Hashable, Generator] = {}  # The least recently used comes first.


def get(name: Hashable, boot: Callable[[], Generator], limit: int) -> Generator:
    generator = _generators.pop(name, None)
    if generator is None:
        while len(_generators) >= limit:
            drop(next(iter(_generators)))
        generator = boot()
    _generators[name] = generator
    return generator


def drop(name: Hashable) -> None:
    _generators.pop(name).close()


def names() -> tuple[Hashable, ...]:
    return tuple(_generators)
