import numpy as np

from tests.terrain.samples import WORLD, from_columns, from_heights
from tgen.terrain import Kind, Palette, Role, VoxelChunk
from tgen.terrain.spawn_point import dry_spot, places_to_try

GRASS, WATER, LEAVES, ROOF, BED = ((1, 2, 3, kind) for kind in (4, 2, 8, 14, 3))


def test_the_only_bare_dry_column_is_found():
    sea, pond, tree = (-5, [GRASS]), (4, [GRASS, WATER]), (4, [GRASS, LEAVES])
    rows = [[sea, pond, (8, [GRASS])], [tree, (4, [GRASS, ROOF]), sea], [(4, [BED]), sea, sea]]
    assert dry_spot(from_columns(rows, x=10, y=-2)) == (32, -6, 9)
    rows[0][2] = sea
    assert dry_spot(from_columns(rows)) is None


def test_level_ground_wins_over_a_spike_in_the_middle():
    heights = np.full((9, 9), -3)
    heights[4, 4], heights[:3, 6:] = 40, 7
    assert dry_spot(from_heights(heights)) == (7, 1, 7)


def test_an_empty_column_of_voxels_is_no_land():
    voxels, palette = np.zeros((4, 3, 3), np.uint8), Palette((Kind(0, "air", role=Role.AIR),))
    assert dry_spot(VoxelChunk(x=0, y=0, voxels=voxels.copy(), palette=palette)) is None
    voxels[2, 0, 1] = 5
    assert dry_spot(VoxelChunk(x=0, y=0, voxels=voxels, palette=palette, floor=-9)) == (1, 0, -6)


def test_a_wide_sea_is_crossed_in_few_chunks_that_all_lie_in_the_world():
    places = list(places_to_try((5000, 1), WORLD, 4))
    assert places[0] == (5000, 1) and len(set(places)) == len(places) < 200
    assert 16_384 / 1.5 < 4 * (5000 - min(x for x, _ in places)) <= 16_384
    assert min(y for _, y in places) == 0
    assert set(places_to_try((0, 0), (0, 0, 1, 0), 4)) == {(0, 0), (1, 0)}
