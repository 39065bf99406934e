"""Testing the bounds that a profile states for its preview, on a real chunk."""

import numpy as np

from tgen.generator.generator import Generator
from tgen.profile.reading import ProfileError
from tgen.terrain.chunk import Chunk


def check_bounds(generator: Generator, chunk: Chunk) -> None:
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
