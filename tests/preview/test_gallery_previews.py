"""The previews of other people's binaries, against their chunks."""

import numpy as np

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
