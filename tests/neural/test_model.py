import hashlib

import numpy as np
import pytest

from tests.neural import models
from tests.neural.models import node, onnx
from tests.support import DATA, ROOT
from tgen.neural.catalog import ERODE, ERODE_1, catalog
from tgen.neural.errors import ModelError
from tgen.neural.model import Model
from tgen.neural.synthetic import synthetic_terrain

LAND = synthetic_terrain(72, seed=5, slope=0.8)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "mine.onnx"


def checked(path):
    model = Model(path)
    model.check()
    return model


def test_the_bundled_model_is_small_and_seamless():
    assert ERODE.stat().st_size <= 1_000_000
    model = checked(ERODE)
    assert (model.halo, model.stride) == (20, 4)


@pytest.mark.parametrize("file", [ERODE, ERODE_1])
def test_the_model_card_describes_the_bundled_file(file):
    card = (ROOT / "docs" / "model-card.md").read_text(encoding="utf-8")
    assert hashlib.sha256(file.read_bytes()).hexdigest() in card


def test_the_bundled_model_is_built_from_standard_operators():
    used = {n.op_type for n in onnx.load(ERODE).graph.node}
    assert used == {
        *("SpaceToDepth", "DepthToSpace", "Conv", "ConvTranspose", "MaxPool"),
        *("PRelu", "Relu", "Add", "Slice", "Clip"),
    }


def test_altitude_does_not_matter_and_flat_land_stays_flat():
    low, high, flat = Model(ERODE).predict(np.stack([LAND, LAND + 2000, 0 * LAND + 30]))
    assert np.array_equal(low, high)
    assert np.abs(flat).max() < 0.4


def test_a_batch_gives_the_same_bits_as_its_tiles_alone():
    model, tiles = Model(ERODE), np.stack([LAND, LAND.T, LAND[::-1]])
    assert np.array_equal(model.predict(tiles), [model.predict(tile[None])[0] for tile in tiles])


def test_a_file_of_format_1_still_runs():
    change = checked(DATA / "model-v1.onnx").predict(LAND[None])[0]
    np.testing.assert_allclose(change, models.blurred(LAND), atol=1e-3)


def test_operators_that_ours_lacks(path):
    change = checked(models.unusual(path)).predict(LAND[None])[0]
    assert change.std() > 0.3
    np.testing.assert_allclose(change, models.unusual_in_numpy(LAND), atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"halo": 2},
        {"padded": False},
        {"padded": False, "halo": 2, "shape": None},
        {"halo": 2, "shape": (1, 1, 24, 24)},
        {"padded": False, "shape": (1, 1, 5, 5)},
    ],
    ids=["padded", "its crop is its halo", "no stated shape", "fixed size", "a column at a time"],
)
def test_ways_to_shape_a_model(path, options):
    change = checked(models.blur(path, **options)).predict(LAND[None, :50, :50])[0]
    np.testing.assert_allclose(change, models.blurred(LAND[:50, :50]), atol=1e-3)


@pytest.mark.parametrize("shape", [("y", "x"), ("n", "y", "x")])
@pytest.mark.parametrize("kind", [onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE])
def test_fewer_dimensions_and_other_floats(path, shape, kind):
    models.write(path, [node("Neg", "h", "change")], shape=shape, kind=kind)
    assert np.array_equal(checked(path).predict(LAND[None])[0], -LAND)


def one_node(operator, inputs="h", constants=None, shape=models.ANY, **attributes):
    nodes = [node(operator, inputs, "change", **attributes)]
    return lambda path: models.write(path, nodes, constants, shape)


def pooled(**metadata):
    nodes = [
        node("MaxPool", "h", "small", kernel_shape=[2, 2], strides=[2, 2]),
        node("ConvTranspose", "small ones", "large", strides=[2, 2]),
        node("Sub", "large h", "change"),
    ]
    return lambda path: models.write(path, nodes, {"ones": np.ones((1, 1, 2, 2))}, **metadata)


def whole_numbers(path):
    return models.write(path, [node("Neg", "h", "change")], kind=onnx.TensorProto.INT32)


def less_its_mean(path):
    nodes = [node("ReduceMean", "h", "mean"), node("Sub", "mean h", "change")]
    return models.write(path, nodes, halo=32)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "no model file"),
        (lambda path: path.write_bytes(b""), "cannot be loaded"),
        (lambda path: path.write_bytes(ERODE.read_bytes()[:9000]), "cannot be loaded"),
        (lambda path: models.blur(path), r"seams .* halo \(0\) is too small"),
        (lambda path: models.blur(path, reach=6, halo=5), r"halo \(5\) is too small"),
        (less_its_mean, r"halo \(32\) is too small"),
        (pooled(halo=2, stride=3), "stride"),
        (lambda path: models.blur(path, padded=False, halo=1), "gave 62 columns a side for 66"),
        (lambda path: models.blur(path, halo="wide"), "'wide' as the 'halo'"),
        (lambda path: models.blur(path, halo=9999), "from 0 to 512"),
        (lambda path: models.blur(path, halo=2, stride=0), "'0' as the 'stride'"),
        (lambda path: models.blur(path, halo=2, format=2), "format 2.*Upgrade tgen"),
        (lambda path: models.blur(path, halo=4, shape=(1, 1, 8, 8)), "no positive multiple"),
        (one_node("Neg", shape=("n", 3, "y", "x")), "takes shape"),
        (one_node("Neg", shape=("n",)), "takes shape"),
        (one_node("Neg", shape=(1, 1, 32, 48)), "takes shape"),
        (one_node("Concat", "h h", axis=1), r"gave shape \[1, 2, "),
        (one_node("Flatten"), r"gave shape \[1, 65536\]"),
        (one_node("Reshape", "h five", {"five": [5, 5]}), "failed on heights of shape"),
        (whole_numbers, "Make that float32"),
        (one_node("Div", "h zero", {"zero": 0.0}), "NaN or infinity"),
        (one_node("Acos"), "NaN or infinity"),
        (one_node("Mul", "h much", {"much": 1e6}), "the limit is 1024"),
    ],
)
def test_a_wrong_model_is_refused_with_the_reason(path, make, message):
    make(path)
    with pytest.raises(ModelError, match=message):
        checked(path)


def test_a_model_that_shrinks_inside_passes_with_its_stride(path):
    assert checked(pooled(stride=2)(path)).stride == 2


def test_names(tmp_path):
    files = catalog([f"soft = {tmp_path}/a.onnx", f"{tmp_path}/b.onnx"])
    own = {"soft": tmp_path / "a.onnx", "b": tmp_path / "b.onnx"}
    assert files == {"erode": ERODE, "mountains": ERODE, "rivers": ERODE, "erode-1": ERODE_1} | own
    assert catalog([f"{tmp_path}/erode-1.onnx"])["erode-1"] == tmp_path / "erode-1.onnx"
    for wrong in ("erode=a.onnx", "../up=a.onnx", "=a.onnx"):
        with pytest.raises(ModelError, match="NAME="):
            catalog([wrong])


def test_a_model_cannot_take_another_file_for_its_weights(path, monkeypatch):
    shape = [1, 1, 256, 256]
    models.write(path, [models.node("Max", "h k", "change")], {"k": np.ones(shape)}, shape, halo=0)
    monkeypatch.chdir(path.parent)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="private.bin")
    assert (path.parent / "private.bin").stat().st_size == 4 * 256 * 256
    with pytest.raises(ModelError, match="weights inside"):
        Model(path)
