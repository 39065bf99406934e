"""The Chunk value, and the formats that hold it as data."""

import dataclasses
import io
import json
import time

import numpy as np
import pytest

from tests.terrain.samples import WATER, cells, from_columns, furnished, rugged
from tgen import formats
from tgen.errors import InputError, LimitError
from tgen.terrain import BlockType


def strict_json(data):
    return json.loads(data, parse_constant=pytest.fail)


@pytest.mark.parametrize("x", range(6))
def test_heights_colours_and_depths_follow_the_block_rules(x):
    chunk = rugged(x, 0, 12)
    filled, document = cells([chunk]), strict_json(formats.encode(chunk, "json"))
    for j, i in np.ndindex(12, 12):
        column = {z: filled[i, j, z] for z in range(-20, 30) if (i, j, z) in filled}
        ground = max(z for z, what in column.items() if what != WATER)
        assert document["heights"][j][i] == chunk.height[j, i] == ground + 1
        assert document["surface"]["colour"][j][i] == int.from_bytes(bytes(column[ground]))
        assert document["surface"]["water_depth"][j][i] == max(column) - ground


def test_a_lakes_bed_is_solid():
    chunk = from_columns([[(10, [(1, 2, 3, 3), (1, 2, 3, 0x23), (0, 0, 9, 2)])]])
    document = strict_json(formats.encode(chunk, "json"))
    assert document["heights"] == [[12]]
    assert document["surface"] == {"colour": [[0x010203]], "type": [[3]], "water_depth": [[1]]}
    assert BlockType(3).name == "LAKE_BED"


def test_json_is_valid_whatever_the_guest_gave():
    document = strict_json(formats.encode(furnished(), "json"))
    assert (document["x"], document["y"], document["size"]) == (65535, -2, 2)
    assert document["surface"]["type"] == [[9, 6], [8, 6]]
    assert document["values"] == [[1.5, None], [0, None]]
    assert document["entities"]["static_objects"] == [
        {
            "type": 3,
            "position": [550346850304, 550351470592, -9175040],
            "orientation": 1,
            "size": [1, 2.5, None],
            "closed": True,
            "type_name": "Tür",
        }
    ]
    (spawn,) = document["entities"]["spawns"]
    assert (spawn["yaw"], spawn["name"]) == (None, "half ? a pair")


def test_npz_opens_without_pickles():
    chunk = furnished()
    arrays = np.load(io.BytesIO(formats.encode(chunk, "npz")), allow_pickle=False)
    assert arrays["bottom"].tolist() == [[-3, 5], [0, 70000]]
    assert arrays["count"].tolist() == [[1, 0], [3, 1]]
    assert arrays["height"].tolist() == [[-2, 5], [3, 70000]]
    assert arrays["blocks"].dtype == np.uint8
    assert arrays["blocks"][3].tolist() == [6, 5, 4, 0x88]
    assert arrays["values"].tobytes() == chunk.values.tobytes()
    assert (arrays["x"], arrays["y"]) == (65535, -2)
    assert strict_json(arrays["entities"].item())["items"][0]["level"] == -12
    assert "values" not in np.load(io.BytesIO(formats.encode(rugged(0, 0), "npz")))


@pytest.mark.parametrize("extension", formats.FORMATS)
def test_no_format_depends_on_the_time(extension, monkeypatch):
    first = formats.encode(rugged(1, 1), extension)
    monkeypatch.setattr(time, "time", lambda: 2e9)
    assert formats.encode(rugged(1, 1), extension) == first


def test_the_extension_picks_the_format_in_any_case(tmp_path):
    formats.save(furnished(), tmp_path / "A.TGC")
    assert formats.load(tmp_path / "A.TGC") == furnished()
    with pytest.raises(InputError, match=r"a\.obj.*\.glb"):
        formats.save(furnished(), tmp_path / "a.obj")
    assert [path.name for path in tmp_path.iterdir()] == ["A.TGC"]


@pytest.mark.parametrize(
    "change",
    [
        {"bottom": np.zeros((2, 2), np.int64)},
        {"count": np.array([[1, 0, 3, 1]], np.int32)},
        {"count": np.array([[1, -1], [4, 1]], np.int32)},
        {"blocks": np.zeros((4, 4), np.uint8)},
        {"blocks": np.zeros(20, np.uint8)},
        {"values": np.zeros((2, 2), np.complex64)},
    ],
)
def test_arrays_that_do_not_fit_together_are_refused(change):
    with pytest.raises(InputError, match="must"):
        dataclasses.replace(furnished(), **change)


@pytest.mark.parametrize("z", [2**20 + 1, -(2**31)])
def test_a_chunk_past_a_limit_is_refused(z):
    with pytest.raises(LimitError, match="1,048,576"):
        dataclasses.replace(furnished(), bottom=np.full((2, 2), z, np.int32))
