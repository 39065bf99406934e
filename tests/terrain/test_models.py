"""The 3D formats, read by other people's readers and compared block by block."""

import itertools

import numpy as np
import pytest

from tests.support import need_module
from tests.terrain.samples import (
    WATER,
    cells,
    feed_of,
    from_columns,
    from_heights,
    read_with_node,
    rugged,
    visible_faces,
)
from tgen import formats
from tgen.errors import LimitError
from tgen.export import export_area
from tgen.terrain import Chunk
from tgen.terrain.areas import Listed

WATER_COLOUR = (38, 118, 184)
# An L, with one chunk that has a neighbour on every side, and an island.
PLACES = [(11, 20), (10, 21), (11, 21), (12, 21), (11, 22), (10, 22), (14, 20)]


@pytest.fixture(params=["chunk", "area"])
def write(request, tmp_path):
    """Write a file of one chunk or of an area. Gives its path, and the cells it should hold."""

    def write(extension):
        path = tmp_path / f"terrain.{extension}"
        if request.param == "chunk":
            formats.save(rugged(4, 5, 9), path)
            return path, cells([rugged(4, 5, 9)])
        export_area(feed_of(rugged, 6), Listed(PLACES), path)
        return path, cells([rugged(x, y) for x, y in PLACES])

    return write


def load_scene(path):
    return need_module("trimesh").load_scene(path, process=False)


def glb_faces(path):
    """Cut every pair of triangles back into the faces of single blocks."""
    scene, faces = load_scene(path), {}
    for node in scene.graph.nodes_geometry:
        transform, name = scene.graph[node]
        mesh = scene.geometry[name]
        linear = mesh.visual.vertex_attributes["color"][mesh.faces[::2, 0], :3] / 65535
        srgb = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
        corners = (mesh.triangles + transform[:3, 3]).reshape(-1, 6, 3)[..., [0, 2, 1]]
        normals = mesh.face_normals[:, [0, 2, 1]].round().astype(int).reshape(-1, 2, 3)
        areas = mesh.area_faces.reshape(-1, 2).sum(axis=1)
        for quad, (normal, other), area, colour in zip(corners, normals, areas, srgb, strict=True):
            low = quad.min(axis=0).astype(int) - (normal > 0)
            high = quad.max(axis=0).astype(int) + (normal < 0)
            assert (normal == other).all()
            assert area == pytest.approx(np.prod(high - low))
            what = tuple((255 * colour).round().astype(int).tolist())
            if mesh.visual.material.alphaMode == "BLEND":
                assert what == WATER_COLOUR
                what = WATER
            for cell in itertools.product(*map(range, low, high)):
                assert (cell, tuple(normal)) not in faces
                faces[cell, tuple(normal)] = what
    return faces


def vox_cells(path):
    """{(east, north, up): colour or WATER} as the editor would place them."""
    scene = read_with_node(path)
    sizes, models, shapes = (
        scene[key] if isinstance(scene[key], list) else [scene[key]]
        for key in ("size", "xyzi", "nshp")
    )
    nodes = {node["nodeId"]: node for node in scene["ntrn"] + shapes}
    assert nodes[0]["child"] == scene["ngrp"]["nodeId"]
    assert scene["matl"]["materialProperties"]["_type"] == "_glass"
    found = {}
    for child in scene["ngrp"]["children"]:
        ((number, _),) = nodes[nodes[child]["child"]]["models"]
        centre, size = nodes[child]["frames"][0]["_t"].split(), sizes[number]
        assert max(size.values()) <= 256
        for voxel in models[number]["values"]:
            assert all(voxel[axis] < size[axis] for axis in "xyz")
            at = tuple(voxel[a] + int(c) - size[a] // 2 for a, c in zip("xyz", centre, strict=True))
            colour = scene["rgba"]["values"][voxel["i"] - 1]
            assert at not in found
            glass = voxel["i"] == scene["matl"]["materialId"]
            found[at] = WATER if glass else (colour["r"], colour["g"], colour["b"])
    return found


def shell(filled):
    return {cell: what for (cell, _), what in visible_faces(filled).items()}


def north_up(filled):
    return {(x, -y, z): what for (x, y, z), what in filled.items()}


def from_corner(filled):
    x0, y0, z0 = map(min, zip(*filled, strict=True))
    return {(x - x0, y - y0, z - z0): what for (x, y, z), what in filled.items()}


def test_glb_has_every_visible_face_and_no_other(write):
    path, filled = write("glb")
    assert glb_faces(path) == visible_faces(filled)


def test_glb_has_normals_that_face_as_its_triangles_do(write):
    path, _ = write("glb")
    with path.open("rb") as file:
        meshes = need_module("trimesh.exchange.gltf").load_glb(file)["geometry"].values()
    for mesh in meshes:
        a, b, c = np.moveaxis(mesh["vertices"][mesh["faces"]], 1, 0)
        facing = np.sign(np.cross(b - a, c - a))
        assert (mesh["vertex_normals"][mesh["faces"]] == facing[:, None]).all()


def test_glb_passes_the_khronos_validator(write):
    path, _ = write("glb")
    assert read_with_node(path)["issues"]["messages"] == []


def test_glb_merges_level_ground_and_sea_into_boxes(tmp_path):
    formats.save(from_heights(np.full((40, 40), -5)), tmp_path / "flat.glb")
    meshes = load_scene(tmp_path / "flat.glb").geometry.values()
    triangles = {mesh.visual.material.name: len(mesh.faces) for mesh in meshes}
    # The ground's sides have two colours; the water has no underside.
    assert triangles == {"ground": 2 * (2 + 4 * 2), "water": 2 * 5}


def test_glb_too_large_for_16_bit_indices_stays_whole(tmp_path):
    heights = 3 + np.indices((120, 120)).sum(axis=0) % 2
    formats.save(from_heights(heights), tmp_path / "board.glb")
    scene = load_scene(tmp_path / "board.glb")
    assert len(scene.geometry) > 1
    assert scene.to_mesh().volume == pytest.approx((heights - 1).sum())
    assert read_with_node(tmp_path / "board.glb")["issues"]["messages"] == []


def test_glb_cost_does_not_follow_the_height_of_cliffs(tmp_path):
    heights = np.indices((32, 32)).sum(axis=0) % 2 * 2_000_000 - 1_000_000
    formats.save(from_heights(heights), tmp_path / "cliffs.glb")
    assert (tmp_path / "cliffs.glb").stat().st_size < 1_600_000
    assert load_scene(tmp_path / "cliffs.glb").bounds[:, 1].tolist() == [-1_000_002, 1_000_000]


def test_vox_holds_the_visible_shell_unmirrored(write):
    path, filled = write("vox")
    assert from_corner(vox_cells(path)) == from_corner(north_up(shell(filled)))


def test_vox_can_be_solid(tmp_path):
    export_area(feed_of(rugged, 6), Listed(PLACES), tmp_path / "solid.vox", solid=True)
    filled = cells([rugged(x, y) for x, y in PLACES])
    assert from_corner(vox_cells(tmp_path / "solid.vox")) == from_corner(north_up(filled))


def test_vox_splits_tall_terrain_into_models_that_meet(tmp_path):
    chunk = from_heights([[2, 700, 3], [300, 2, 2], [2, 2, 257]])
    formats.save(chunk, tmp_path / "tall.vox")
    found = vox_cells(tmp_path / "tall.vox")
    assert from_corner(found) == from_corner(north_up(shell(cells([chunk]))))
    assert min(z for _, _, z in found) == 0


def test_vox_splits_wide_terrain_into_models_that_meet(tmp_path):
    heights = np.full((259, 259), 2)
    heights[1, 257], heights[258, 3] = 4, 3
    # Stored dry air leaves only one layer of rock, which keeps the file small.
    chunk = from_heights(heights)
    chunk.blocks[heights.ravel() == 2, 3] = 0x40
    formats.save(chunk, tmp_path / "wide.vox")
    found = from_corner(vox_cells(tmp_path / "wide.vox"))
    assert {cell for cell in found if cell[2]} == {
        *[(257, 257, z) for z in (1, 2, 3)],
        *[(3, 0, z) for z in (1, 2)],
    }
    assert len(found) == 259 * 259 + 5


def test_vox_palette_stays_near_every_one_of_many_colours(tmp_path):
    columns = [[(1, [(40 + i, 90 + 3 * j, 50, 4)]) for i in range(40)] for j in range(40)]
    columns[7][3] = (1, [(250, 0, 0, 14)])
    chunk = from_columns(columns)
    formats.save(chunk, tmp_path / "many.vox")
    found, wanted = from_corner(vox_cells(tmp_path / "many.vox")), cells([chunk])
    errors = [np.subtract(found[at], what) for at, what in from_corner(north_up(wanted)).items()]
    assert np.abs(errors).max() <= 8


def test_qb_holds_every_block_unmirrored(write):
    path, filled = write("qb")
    file, found = read_with_node(path), {}
    assert file["zAxisOrientation"] == 0  # Left-handed: with x east and y up, z is north.
    for matrix in file["matrixList"]:
        for voxel in matrix["matrix"]:
            at = tuple(voxel[axis] + matrix[f"pos{axis.upper()}"] for axis in "xzy")
            colour = (voxel["r"], voxel["g"], voxel["b"])
            if voxel["a"]:
                found[at] = WATER if colour == WATER_COLOUR else colour
    assert from_corner(found) == from_corner(north_up(filled))


@pytest.mark.parametrize(("extension", "limit"), [("vox", "1000"), ("qb", "1,024")])
def test_terrain_too_high_for_a_format_is_refused(extension, limit):
    with pytest.raises(LimitError, match=f"limit.*{limit}"):
        formats.encode(from_heights([[1, 1], [1, 2000]]), extension)


def test_vox_refuses_too_many_voxels_before_making_them():
    heights = 2 + np.indices((256, 256)).sum(axis=0) % 2 * 900
    with pytest.raises(LimitError, match="16,777,216"):
        formats.encode(from_heights(heights), "vox")


@pytest.mark.parametrize("extension", formats.FORMATS)
def test_a_single_column_without_blocks_has_every_format(extension):
    zeros = np.zeros((1, 1), np.int32)
    chunk = Chunk(x=0, y=0, bottom=zeros + 3, count=zeros, blocks=np.empty((0, 4), np.uint8))
    assert formats.encode(chunk, extension)
