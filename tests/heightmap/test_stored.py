"""Later releases must serve the stores of heightmaps and of `rivers`. Never update these values."""

import hashlib
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.support import DATA
from tgen import World

RAW_KEY, RIVERS_KEY = "16c6ec013240b3be90dc483e", "047e5d0acc0c071cdff103ba"


@pytest.fixture
def vale(tmp_path):
    """Eight bits with a hole, so that it needs all the mending."""
    y, x = np.indices((120, 150))
    grey, alpha = 20 + abs(x - 75) // 2 + y // 5, 255 * ((x // 10 != 2) | (y // 10 != 3))
    Image.fromarray(np.dstack([grey, alpha]).astype("u1")).save(tmp_path / "vale.png")
    return tmp_path / "vale.png"


def digest(chunk):
    arrays = chunk.bottom, chunk.count, chunk.blocks, chunk.layer("elevation")[:120, :150]
    return hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()[:16]


def test_a_heightmap_and_its_rivers_keep_their_keys_and_chunks(vale, tmp_path):
    shutil.copytree(DATA / "store-rivers-v1", store := tmp_path / "store")
    with World(heightmap=vale, store=store, workers=1) as world:
        assert (world.key(), world.key("rivers")) == (RAW_KEY, RIVERS_KEY)
        stored = world.chunk(0, 0, post="rivers")
        assert digest(stored) == "be0d4e370f266561" and not (store / RAW_KEY).exists()
        assert digest(world.chunk(0, 0)) == "f7c339af361c99a4"

        shutil.rmtree(store / RIVERS_KEY)
        new = world.chunk(0, 0, post="rivers")
    # Kinds of CPU round differently, so a new chunk is only nearly the stored one.
    assert np.nanmedian(np.abs(new.layer("elevation") - stored.layer("elevation"))) < 0.01
    is_wet, was_wet = new.count > 1, stored.count > 1
    assert (is_wet & was_wet).sum() > 0.9 * (is_wet | was_wet).sum() > 100
