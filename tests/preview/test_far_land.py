"""Far tiles of a post-processed world, against its chunks."""

import numpy as np
import pytest

from tests.map.worlds import pixels_of
from tests.support import GUESTS
from tgen.tiles import Tiler
from tgen.tiles.pictures import TileState
from tgen.tiles.scheme import Tile
from tgen.tiles.styles import Show, Style
from tgen.world import Service, Settings

pytestmark = pytest.mark.thorough
HEIGHTS = Style("ground", Show.PREVIEW, terrarium=True)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    profiles, store = ["demo", GUESTS / "grid" / "hills.toml"], tmp_path_factory.mktemp("far")
    with Service(Settings.load(profile=profiles, store=store, workers=1)) as service:
        yield service


def far_heights(service, source, tile):
    tiler, run = Tiler(service.backend), service.backend.loop.run
    while (picture := run(lambda: tiler.picture(source, tile, HEIGHTS))).state == "building":
        pass
    assert picture.state is TileState.COMPLETE
    red, green, _, _ = pixels_of(picture.png).astype(int).transpose(2, 0, 1)
    return red * 256 + green - 32768


@pytest.mark.parametrize(
    ("profile", "post", "x", "y"),
    [("demo", "rivers", 32804, 32802), ("hills", "mountains", 50, 50)],
    ids=["from the preview", "from samples"],
)
def test_far_land_is_the_land_of_the_chunks(service, profile, post, x, y):
    world, tile = service.world(profile), Tile(14, x // 4, y // 4)
    part = np.s_[y % 4 * 64 :, x % 4 * 64 :]
    raw, far = (far_heights(service, world.source(p), tile)[part][:64, :64] for p in (None, post))
    assert not {world.key(), world.key(post)} & set(service.store.world_keys())
    true = world.chunk(x, y, post=post).ground[2::4, 2::4]
    assert np.abs(far - true).mean() < 0.4 * np.abs(raw - true).mean()
