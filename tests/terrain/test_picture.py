import io

import numpy as np
from PIL import Image

from tests.terrain.samples import from_heights, hill_heights
from tgen import formats
from tgen.render.picture import COLUMN, MARGIN, shade, top_view


def picture_of(heights, **rest):
    png = formats.encode(from_heights(heights, **rest), "png")
    return np.asarray(Image.open(io.BytesIO(png))).astype(int)


def test_level_ground_keeps_its_colour():
    assert (picture_of(np.full((9, 9), 30), colour=(200, 100, 7)) == (200, 100, 7)).all()


def test_x_runs_right_and_y_runs_down():
    heights = np.full((9, 9), 2)
    heights[1, 6] = -20
    red, _, blue = np.moveaxis(picture_of(heights), -1, 0)
    assert np.argwhere(blue > red + 40).tolist() == [[1, 6]]


def test_light_comes_from_the_north_west():
    y, x = np.mgrid[-20:21, -20:21]
    light = picture_of(60 - np.hypot(x, y).round()).sum(axis=2)
    assert min(light[20, 10], light[10, 20]) > 90 + 160 + 70 > max(light[20, 30], light[30, 20])


def test_sunlit_snow_keeps_its_shape():
    _, x = np.mgrid[:12, :12]
    level, gentle, steep = (
        picture_of(5 + x * slope, colour=(240, 240, 240))[6, 6, 0] for slope in (0, 1, 3)
    )
    assert level < gentle < steep < 255


def test_a_lone_chunks_edges_are_shaded_like_its_middle():
    _, x = np.mgrid[:12, :12]
    middle_rows = picture_of(30 - 2 * x)[MARGIN:-MARGIN]
    assert (middle_rows == middle_rows[0, 6]).all()


def test_deeper_water_is_darker_and_hides_more_of_its_bed():
    depths = (0, -3, -10, -60)
    over_sand, over_mud = (
        np.array([picture_of([[z]], colour=bed)[0, 0].sum() for z in depths])
        for bed in ((230, 210, 160), (60, 50, 40))
    )
    assert (np.diff(over_sand) < 0).all()
    assert (np.diff(over_sand - over_mud) < 0).all()


def test_a_margin_is_all_that_shading_needs():
    view = top_view(from_heights(hill_heights(0, 0, 40, 40)))
    part = view[10 - MARGIN : 25 + MARGIN, 7 - MARGIN : 30 + MARGIN]
    assert (shade(part)[MARGIN:-MARGIN, MARGIN:-MARGIN] == shade(view)[10:25, 7:30]).all()


def test_unknown_columns_are_clear_and_make_no_cliff():
    view = np.zeros((12, 12), COLUMN)
    view[3:8, 3:8] = top_view(from_heights(np.full((5, 5), 100)))
    pixels = shade(view)
    assert (pixels[3:8, 3:8] == (90, 160, 70, 255)).all()
    assert np.count_nonzero(pixels[..., 3]) == 25
