"""The order in which `mountains` takes a large area."""

from functools import lru_cache

import pytest

from tests.terrain.samples import feed_of, hills
from tgen.export import export_area
from tgen.neural.catalog import ERODE, ModelFile
from tgen.neural.post import PostProcessor
from tgen.terrain.areas import Circle, Listed, Rect, Square

MOUNTAINS, PLAIN = (
    PostProcessor.of(name, ModelFile(ERODE, b""), None) for name in ("mountains", "erode")
)


@pytest.mark.parametrize(
    "area",
    [
        Rect(-20, 3, 9, 4),
        Circle(5, -7, 21),
        Circle(0, 0, 30).clipped((12, -50, 50, 3)),
        Square(0, 0, 13).clipped((-2, -2, 50, 50)),
        Listed([(0, 0), (2**30, 2**30), (1, 0)]),
    ],
    ids=repr,
)
@pytest.mark.parametrize("size", [2048, 1000])
def test_every_chunk_comes_once(area, size):
    assert sorted(MOUNTAINS.order(area, size)) == sorted(area)


def test_a_small_area_keeps_its_order_and_erode_always_does():
    assert list(MOUNTAINS.order(Square(9, 9, 15), 256)) == list(Square(9, 9, 15))
    assert list(PLAIN.order(Square(9, 9, 15), 2048)) == list(Square(9, 9, 15))


def test_a_large_area_seldom_comes_back_to_a_region_that_the_cache_has_dropped():
    def makings(places):
        region = lru_cache(maxsize=160)(lambda x, y: None)  # about what fits, of the demo's
        for x, y in places:
            region(x // 2, y // 2)
        return region.cache_info().misses

    area, regions = Circle(1001, 1001, 90), 3.15 * 46**2
    assert makings(MOUNTAINS.order(area, 256)) < 1.2 * regions < makings(area) / 1.5


def test_an_export_asks_in_that_order_and_writes_the_same_file(tmp_path):
    asked = []

    def chunk(x, y, size):
        asked.append((x, y))
        return hills(x, y, size)

    area, order = Rect(0, 0, 11, 5), lambda area, _: MOUNTAINS.order(area, 2048)
    export_area(feed_of(chunk, 4, order=order), area, tmp_path / "a.r16")
    export_area(feed_of(hills, 4), area, tmp_path / "b.r16")
    assert asked == list(order(area, 4)) != list(area)
    assert (tmp_path / "a.r16").read_bytes() == (tmp_path / "b.r16").read_bytes()
