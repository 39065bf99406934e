"""Testing the bounds that a profile states for its preview, on a real chunk."""

import numpy as np
from numpy.typing import NDArray

from tgen.generator.generator import Generator
from tgen.profile.reading import ProfileError
from tgen.terrain.chunk import Chunk
from tgen.terrain.preview import Preview


def check_bounds(generator: Generator, chunk: Chunk) -> None:
    check_heights(generator, chunk)
    entry, size = generator.profile.preview, chunk.size
    if entry and entry.bounds and any(layer.near for layer in entry.layers.values()):
        check_near(generator, generator.preview(chunk.x * size, chunk.y * size, 1, size))


def check_near(generator: Generator, preview: Preview) -> None:
    """On a preview of every column."""
    entry = generator.profile.preview
    assert entry and entry.bounds
    for name, table in entry.layers.items():
        for kind in table.palette.kinds if table.palette else ():
            for other, (least, most) in table.near.get(kind.name, {}).items():
                values = preview.layers[other].values
                near = _widened(preview.layers[name].values == kind.id, entry.bounds.within)
                if (outside := near & ~((least <= values) & (values <= most))).any():
                    j, i = np.argwhere(outside)[0].tolist()
                    raise ProfileError(
                        f"The profile {generator.profile.name} states that {other} is {least:g} to "
                        f"{most:g} near {name} == {kind.name}, but in seed {generator.seed} it is "
                        f"{values[j, i]} at block ({preview.lattice.x + i}, "
                        f"{preview.lattice.y + j}), so a search could miss hits. Widen "
                        f"preview.layers.{name}.near, or remove it."
                    )


def _widened(chosen: NDArray[np.bool_], reach: int) -> NDArray[np.bool_]:
    wide = chosen.copy()
    for lines in (wide, wide.T) * reach if wide.any() else ():
        lines[1:] |= lines[:-1].copy()
        lines[:-1] |= lines[1:].copy()
    return wide


def check_heights(generator: Generator, chunk: Chunk) -> None:
    """Against the very samples that a search takes of it."""
    entry, size = generator.profile.preview, chunk.size
    if entry is None or entry.bounds is None:
        return
    step = entry.bounds.step(size)
    x, y = chunk.x * size, chunk.y * size
    samples = generator.preview(x + step // 2, y + step // 2, step, size // step).ground
    nearest = samples.repeat(step, axis=0).repeat(step, axis=1)
    for layer, (least, most) in entry.bounds.by_layer.items():
        above = chunk.layer(layer) - nearest
        if (outside := (above < least) | (above > most)).any():
            j, i = np.argwhere(outside)[0].tolist()
            raise ProfileError(
                f"The profile {generator.profile.name} states preview.bounds.{layer} = "
                f"[{least}, {most}], but in seed {generator.seed} block ({x + i}, {y + j}) is "
                f"{above[j, i]:+} from the preview, so a search could miss hits. "
                "Widen the bounds, or remove them."
            )
