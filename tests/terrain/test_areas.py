import itertools
import json
import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tgen.errors import InputError, LimitError, OutsideWorldError
from tgen.terrain.areas import Circle, Listed, Rect, Square, area_from_json

WORLD = (0, 0, 65535, 65535)
near = st.integers(-12, 12)
boxes = st.tuples(near, near, st.integers(0, 20), st.integers(0, 20)).map(
    lambda box: (box[0], box[1], box[0] + box[2], box[1] + box[3])
)


def everything_in(x0, y0, x1, y1):
    return set(itertools.product(range(x0, x1 + 1), range(y0, y1 + 1)))


def box_around(chunks):
    xs, ys = zip(*chunks, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


@st.composite
def areas(draw):
    """An area, its chunks found the slow way, and its centre where it has a fixed one."""
    kind = draw(st.sampled_from([Rect, Square, Circle, Listed]))
    if kind is Rect:
        box = draw(boxes)
        return Rect(*box), everything_in(*box), None
    if kind is Listed:
        chunks = draw(st.lists(st.tuples(near, near), min_size=1))
        return Listed(chunks), set(chunks), None
    x, y, r = draw(near), draw(near), draw(st.integers(0, 14))
    chunks = everything_in(x - r, y - r, x + r, y + r)
    if kind is Circle:
        chunks = {(i, j) for i, j in chunks if (i - x) ** 2 + (j - y) ** 2 <= r * r}
    return kind(x, y, r), chunks, (x, y)


def assert_nearest_first(order, centre):
    distances = [(x - centre[0]) ** 2 + (y - centre[1]) ** 2 for x, y in order]
    assert distances == sorted(distances)


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(areas(), st.lists(boxes, max_size=2))
def test_any_area_however_clipped_is_what_counting_by_hand_gives(drawn, worlds):
    area, chunks, centre = drawn
    for world in worlds:
        chunks &= everything_in(*world)
        if not chunks:
            with pytest.raises(OutsideWorldError, match=f"x is {world[0]} to {world[2]}"):
                area.clipped(world)
            return
        area = area.clipped(world)

    order = list(area)
    assert sorted(order) == sorted(chunks)
    assert len(area) == len(chunks)
    x0, y0, x1, y1 = box_around(chunks)
    assert area.bounds == (x0, y0, x1, y1)
    assert_nearest_first(order, centre or ((x0 + x1) / 2, (y0 + y1) / 2))
    assert {at for at in everything_in(x0 - 1, y0 - 1, x1 + 1, y1 + 1) if at in area} == chunks
    assert area_from_json(json.loads(json.dumps(area.to_json()))) == area


@pytest.mark.parametrize(
    ("area", "centre", "count"),
    [
        (Rect(0, 0, 2, 9999), (1, 4999.5), 30_000),
        (Circle(7, -3, 100), (7, -3), 31_417),  # Gauss's circle problem.
        (Square(-60_000, 5, 60_002).clipped((0, 0, 9999, 9999)), (-60_000, 5), 30_000),
    ],
)
def test_the_order_holds_over_many_rings(area, centre, count):
    order = list(area)
    assert len(area) == len(set(order)) == len(order) == count
    assert_nearest_first(order, centre)


def test_the_whole_world_is_counted_and_begun_without_listing_it():
    area = Circle(32803, 32803, 1_000_000).clipped(WORLD)
    assert len(area) == 2**32
    assert next(iter(area)) == (32803, 32803)
    assert Rect(-(2**31), -(2**31), 2**31 - 1, 2**31 - 1).count == 2**64


def test_numpy_integers_do_not_overflow():
    area = Rect(*np.array(WORLD, np.int32))
    assert len(area) == 2**32
    assert json.dumps(area.to_json()) == '{"rect": [0, 0, 65535, 65535]}'


def test_memory_does_not_grow_with_the_area():
    def peak(area):
        tracemalloc.start()
        try:
            assert sum(1 for _ in area) == len(area)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(Square(999, 999, 158)) < 1.2 * peak(Square(999, 999, 50))


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: Rect(5, 5, 4, 9), InputError, "lower corner first"),
        (lambda: Rect(0, 0, 2**31, 1), OutsideWorldError, "outside any world"),
        (lambda: Square(0, 0, -1), InputError, "0 or more"),
        (lambda: Circle(0, 0, 10**12), LimitError, "1,048,576"),
        (lambda: Listed([]), InputError, "no chunks"),
        (lambda: Listed([(1.5, 2)]), InputError, "whole numbers"),
    ],
)
def test_a_wrong_area_says_why(make, error, words):
    with pytest.raises(error, match=words):
        make()


@pytest.mark.parametrize(
    "data",
    [
        {},
        {"rect": [1, 2, 3]},
        {"rect": [0, 0, "1", 1]},
        {"rect": [0, 0, 1, True]},
        {"rect": [0, 0, 1, 1], "radius": 2},
        {"center": [0, 0]},
        {"center": [0, 0], "radius": 1, "shape": "star"},
        {"center": [0, 0], "radius": 1, "within": [5, 5, 6, 6]},
        {"chunks": [[1, 2, 3]]},
        {"chunks": "12"},
    ],
)
def test_json_that_is_no_area_is_refused(data):
    with pytest.raises(InputError):
        area_from_json(data)


def test_the_rows_searched_keep_in_step_with_the_chunks_given(monkeypatch):
    roots = []
    isqrt = math.isqrt
    monkeypatch.setattr("tgen.terrain.rings._BATCH", 16)  # as if the area were far larger
    monkeypatch.setattr(math, "isqrt", lambda number: roots.append(number) or isqrt(number))
    assert sum(1 for _ in Rect(1, 1, 200, 200)) == 40_000
    assert len(roots) < 2 * 40_000
