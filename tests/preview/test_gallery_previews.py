"""The previews of other people's binaries, against their chunks."""

import numpy as np
import pytest

from tests import outside
from tgen.generator import Generator, load_profile


def test_libtcods_preview_is_its_chunks():
    with Generator(load_profile("libtcod", outside.libtcod().parent), 7) as generator:
        chunks = np.hstack([generator.chunk(x, 32803).height for x in (32803, 32804)])
        whole = generator.preview(32803 * 256, 32803 * 256, 16, 32, 16)
        odd = generator.preview(32803 * 256 + 3, 32803 * 256 + 5, 7, 70, 30)
    assert chunks.std() > 5
    assert np.array_equal(whole.ground, chunks[::16, ::16])
    # So far out, a 32-bit float misses a place by up to a block.
    assert np.abs(odd.ground - chunks[5::7, 3::7][:30, :70]).mean() < 1


def test_fastnoiselites_preview_is_its_chunks_and_follows_the_options():
    profile = load_profile("fastnoiselite", outside.fastnoiselite().parent)
    with Generator(profile.with_options({"noise": "perlin"}), 7) as generator:
        chunks = np.hstack([generator.chunk(x, -3).height for x in (-1, 0)])
        preview = generator.preview(-253, -763, 7, 70, 30)
    assert chunks.std() > 5
    assert np.array_equal(preview.ground, chunks[5::7, 3::7][:30, :70])


@pytest.mark.thorough
@pytest.mark.parametrize("version", ["1.16", "1.21"])
def test_cubiomes_preview_is_its_chunks(version):
    profile = load_profile("cubiomes", outside.cubiomes().parent).with_options({"version": version})
    with Generator(profile, -(2**40) - 5) as generator:
        chunks = [generator.chunk(x, -3) for x in (-1, 0)]
        preview = generator.preview(-61, -187, 7, 18, 8)

    def cells(arrays):
        return np.hstack(list(arrays))[5::7, 3::7][:8, :18]

    biome = preview.layers["biome"]
    assert np.array_equal(preview.ground, cells(chunk.height for chunk in chunks))
    assert np.array_equal(biome.values, cells(chunk.layer("biome") for chunk in chunks))
    assert biome.categories[1].name == "plains" and len(np.unique(biome.values)) > 1
    assert np.array_equal(preview.water_depth, np.maximum(63 - preview.ground, 0))
