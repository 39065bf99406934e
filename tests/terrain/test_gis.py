"""GeoTIFF, GeoJSON and CSV. GDAL reads them back in the thorough tests."""

import csv
import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from tests.support import need_program, run_tgen
from tests.terrain.samples import boxed, feed_of, furnished, hill_heights, hills
from tgen.export import export_area
from tgen.terrain import Entity, Landmark
from tgen.terrain.areas import Listed, Rect

BLOCK = 65536
NO_HEIGHT = -(2**31)


def gdal(program, *arguments):
    command = [need_program(program), *map(str, arguments)]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    # Its JSON tries to give longitudes too, which a flat world lacks.
    assert not [line for line in run.stderr.splitlines() if "proj_get_ellipsoid" not in line]
    return run.stdout


def read_with_gdal(path):
    """Its description, and {(easting, northing) of each pixel's middle: value}."""
    gdal("gdal_translate", "-q", "-of", "XYZ", path, path.with_suffix(".xyz"))
    pixels = {
        (x, y): value for x, y, value in np.loadtxt(path.with_suffix(".xyz"), ndmin=2).tolist()
    }
    return json.loads(gdal("gdalinfo", "-json", path)), pixels


@pytest.mark.thorough
@pytest.mark.parametrize("scale", [1, 4])
def test_gdal_finds_each_height_in_its_place(tmp_path, scale):
    places = [(-1, 2), (1, 2), (0, 3)]
    export_area(
        feed_of(hills, 100, (-9, -9, 9, 9)), Listed(places), tmp_path / "a.tif", scale=scale
    )
    info, pixels = read_with_gdal(tmp_path / "a.tif")
    heights = hill_heights(-100, 200, 300, 200)
    assert pixels == {
        (x + scale / 2, -y - scale / 2): heights[y - 200, x + 100]
        if (x // 100, y // 100) in places
        else NO_HEIGHT
        for x in range(-100, 200, scale)
        for y in range(200, 400, scale)
    }
    (band,) = info["bands"]
    assert (band["noDataValue"], band["block"]) == (NO_HEIGHT, [256, 256])
    assert 'LENGTHUNIT["metre"' in info["coordinateSystem"]["wkt"]


@pytest.mark.thorough
def test_gdal_reads_ground_and_any_layer(tmp_path):
    feed = feed_of(lambda *_: boxed(), 2, (-9, -9, 9, 9), layers=boxed().layers)
    for layer, values in {"ground": [0] * 4, "biome": [4] * 4, "rain": [0, 0.5, np.nan, 9]}.items():
        export_area(feed, Rect(-3, 7, -3, 7), tmp_path / "a.tif", layer=layer)
        info, pixels = read_with_gdal(tmp_path / "a.tif")
        assert np.array_equal(list(pixels.values()), values, equal_nan=True)
        assert info["bands"][0]["description"] == layer
        assert info["metadata"][""].get("CATEGORY_4") == ("forêt" if layer == "biome" else None)


def test_a_geotiff_in_colour_is_the_picture(tmp_path):
    for name in ("a.png", "a.tif"):
        export_area(feed_of(hills, 100), Listed([(0, 0), (2, 1)]), tmp_path / name, layer="colour")
    assert np.array_equal(Image.open(tmp_path / "a.tif"), Image.open(tmp_path / "a.png"))


def peopled(x, y, size):
    """Each chunk lists the same camp twice, with its z only where it stands; and one far off."""
    at = 3 * BLOCK, BLOCK // 2, 9 * BLOCK * (x == 1)
    camp = Entity(group="camps", position=at, fields={"name": "=1+1", "group": 2, "tents": (1, 2)})
    far = replace(camp, position=(99 * BLOCK, 0, 0))
    spawns = furnished().spawns if x == 0 else ()
    return replace(hills(x, y, size), entities=(camp, camp, far), spawns=spawns)


def export_points(path, **options):
    landmarks = [Landmark("mill", 4, 1), Landmark("lost", 6, 1, 3)]
    feed = feed_of(peopled, 2, landmarks=lambda *_: landmarks)
    export_area(feed, Rect(0, 0, 2, 0), path, **options)


PLACES = [[4.5, -1.5], [1 / BLOCK, -2 / BLOCK, 3 / BLOCK], [3, -0.5, 9], [3, -0.5, 9]]


def test_each_point_in_the_area_is_given_once(tmp_path):
    export_points(tmp_path / "a.geojson")
    features = json.loads((tmp_path / "a.geojson").read_bytes())["features"]
    assert [each["geometry"]["coordinates"] for each in features] == PLACES
    mill, spawn, camp, _ = (each["properties"] for each in features)
    assert (mill["group"], mill["name"], spawn["level"], spawn["yaw"]) == (
        "landmarks",
        "mill",
        7,
        None,
    )
    fields = {"name": "=1+1", "group_": 2, "tents": [1, 2]}
    assert camp == {"group": "camps", "x": 3, "y": 0.5, "z": 9} | fields


def test_a_csv_has_every_field_and_no_formula(tmp_path):
    export_points(tmp_path / "a.csv", layer="entities")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        spawn, camp, _ = csv.DictReader(file)
    assert (spawn["name"], spawn["level"], spawn["tents"]) == ("half ? a pair", "7", "")
    assert (camp["name"], camp["y"], camp["tents"]) == ("'=1+1", "0.5", "[1,2]")


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["a.geojson", "a.csv"])
def test_gdal_reads_the_points(tmp_path, name):
    export_points(tmp_path / name)
    features = json.loads(gdal("ogr2ogr", "-f", "GeoJSON", "/vsistdout/", tmp_path / name))
    for feature, place in zip(features["features"], PLACES, strict=True):
        assert feature["geometry"]["coordinates"] == pytest.approx(place)
    assert features["features"][0]["properties"]["group"] == "landmarks"


@pytest.mark.thorough
def test_the_demos_landmarks_need_no_chunk(tmp_path):
    options = "--center 32803,32803 --radius 9 --layer landmarks -o a.csv --workers 1 --store s"
    assert run_tgen("export", *options.split(), cwd=tmp_path).stdout == "a.csv\n"
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        villages = [row for row in csv.DictReader(file) if row["name"] == "village"]
    assert (32796, 32798) in [(float(row["x"]) // 256, float(row["y"]) // 256) for row in villages]
    assert not list(tmp_path.rglob("*.tgc"))
