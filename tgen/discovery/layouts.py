"""Proposing a `[layout]` for a profile that has only steps."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen import limits
from tgen.discovery.shapes import Shape, shapes
from tgen.discovery.sheet import contact_sheet
from tgen.discovery.written import Written, written
from tgen.emulator import EngineRequest
from tgen.errors import InputError
from tgen.generator import Generator, load_profile
from tgen.profile.schema.outline import steps
from tgen.profile.schema.spec import Spec

_MOST_BYTES = 96 * limits.MIB
_PER_HOP = 0.85
_SMALL_SIDE, _USUAL_SIDE = 32, 256
_RELIEF = 100
"""Blocks from the lowest to the highest, for numbers that are no heights in blocks."""


@dataclass(frozen=True)
class Proposal:
    address: int
    type: str
    strides: tuple[int, ...]
    """Along x, y and perhaps z, in elements."""
    title: str
    toml: str
    picture: NDArray[np.float32]
    """From above, [y, x]."""


def propose(
    source: str,
    count: int,
    *,
    seed: int | None = None,
    game: str | None = None,
    engine: EngineRequest = "auto",
    timeout: float | None = None,
    options: Mapping[str, object] | None = None,
) -> Iterator[Proposal]:
    """The likeliest first."""
    profile = load_profile(source, game, steps_only=True).with_options(options or {})
    # Replacing a marker is proven through a layout, so until then a dump has its own seed alone.
    marker = profile.spec.dump and profile.spec.dump.seed_marker
    seed = marker or (profile.default_seed if seed is None else seed)
    with Generator(profile, seed, engine=engine, timeout=timeout) as generator:
        arrays = [*_arrays(generator, *generator.profile.home)]
        sizes = np.cumsum([len(each.data) for each in arrays])
        del arrays[np.searchsorted(sizes, _MOST_BYTES) :]
        found = [(array, shape) for array in arrays for shape in shapes(array.data)]
        found.sort(key=lambda each: -each[1].score * _PER_HOP ** each[0].hops)
        del arrays, found[count:]
        east = _to_the_east(generator, found)
    for (array, shape), neighbour in zip(found, east, strict=True):
        yield _proposal(array, shape, neighbour, profile.spec)


def _to_the_east(generator: Generator, found: list[tuple[Written, Shape]]) -> list[Shape | None]:
    """The same arrays in the next chunk."""
    spec, (x, y) = generator.profile.spec, generator.profile.home
    if not spec.generate or x >= generator.profile.bounds[2]:
        return [None] * len(found)
    there = {each.at: each.data for each in _arrays(generator, x + 1, y)}
    return [shape.in_other(there.get(array.at)) for array, shape in found]


def _arrays(generator: Generator, x: int, y: int) -> Iterator[Written]:
    before, names = generator.run_steps(x, y)
    saves = (getattr(step, "save", "") for _, step in steps(generator.profile.spec))
    return written(
        generator.machine, before, {name: names[name] for name in saves if name in names}
    )


def propose_with_sheet(
    source: str, count: int, **how: Any
) -> Iterator[tuple[list[dict[str, str]], bytes]]:
    """As plain values, for a worker to send."""
    if not (found := [*propose(source, count, **how)]):
        raise InputError(
            "The steps wrote nothing that looks like a map. `save` what the generator returns or "
            "is given, and check with `tgen discover FILE --function` what must be set first."
        )
    sheet = contact_sheet([(each.title, each.picture) for each in found])
    yield [{"title": each.title, "toml": each.toml} for each in found], sheet


def _proposal(array: Written, shape: Shape, east: Shape | None, spec: Spec) -> Proposal:
    values, sides = shape.values, shape.values.shape
    strides = [shape.step * math.prod(sides[n + 1 :]) for n in range(len(sides))]
    up = _vertical(values) if len(sides) == 3 else None
    air = (
        int(np.median(values.take(-1, up))) if up is not None and values.dtype.kind != "f" else None
    )
    picture = _from_above(values, up, air)
    y, x = (axis for axis in range(len(sides)) if axis != up)
    if east and _runs_down(picture, _from_above(east.values, up, air)):
        x, y, picture = y, x, picture.T
    size, world = min(sides[x], sides[y], limits.CHUNK_SIDE), ""
    at = start = array.at + f" + {shape.offset}" * bool(shape.offset)
    if not spec.generate:  # a finite world, which the layout cuts into chunks
        common = math.gcd(sides[x], sides[y])
        size = next(n for n in range(min(common, _USUAL_SIDE), 0, -1) if common % n == 0)
        size = size if size >= _SMALL_SIDE else min(_SMALL_SIDE, sides[x], sides[y])
        at += f" + {values.itemsize * size} * ({strides[x]} * x + {strides[y]} * y)"
        world = "# Under [world]: " if "world" in spec.model_fields_set else "[world]\n"
        world += f"bounds = [0, 0, {sides[x] // size - 1}, {sides[y] // size - 1}]\n\n"
    keys: dict[str, object] = {"kind": '"grid"', "at": f'"{at}"', "size": size}
    keys["type"], along = f'"{shape.type}"', {"x": strides[x], "y": strides[y]}
    if up is not None and air is not None:
        keys["kind"], keys["height"], along["z"] = '"voxels"', sides[up], strides[up]
        keys["blocks"] = f'{{ {air} = {{ name = "air", role = "air" }} }}'
    else:
        keys |= _scale(picture)
    keys["strides"] = f"{{ {', '.join(f'{axis} = {each}' for axis, each in along.items())} }}"
    toml = world + "[layout]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())
    title = (
        f"{' x '.join(str(sides[n]) for n in (x, y, up) if n is not None)} {shape.type} at {start}"
    )
    return Proposal(
        array.address + shape.offset, shape.type, (*along.values(),), title, toml, picture
    )


def _from_above(values: NDArray[Any], up: int | None, air: int | None) -> NDArray[np.float32]:
    if up is not None and air is not None:
        values = np.where(values != air, np.indices(values.shape, sparse=True)[up], 0).max(axis=up)
    elif up is not None:
        values = values.take(0, up)
    with np.errstate(all="ignore"):
        return np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)


def _runs_down(home: NDArray[np.float32], east: NDArray[np.float32]) -> bool:
    """Whether the next chunk goes on from the last row, and not from the last column."""
    return bool(np.abs(home[-1] - east[0]).mean() * 2 < np.abs(home[:, -1] - east[:, 0]).mean())


def _vertical(values: NDArray[Any]) -> int:
    """The axis along which the two ends differ most: rock below, and air above."""
    return int(np.argmax([(values.take(0, n) != values.take(-1, n)).mean() for n in range(3)]))


def _scale(values: NDArray[Any]) -> dict[str, object]:
    low, high = np.nanpercentile(values, [1, 99])
    if (values.dtype.kind != "f" and high - low < 1000) or not 0 < high - low < math.inf:
        return {}
    if _RELIEF / 10 < high - low < 10 * _RELIEF:
        return {}
    scale = float(f"{_RELIEF / (high - low):.1g}")
    return {"scale": scale, "offset": round(_RELIEF / 5 - scale * (low + high) / 2)}
