"""ONNX files such as an operator might bring."""

import numpy as np

from tests.support import need_module

onnx = need_module("onnx")
ANY = ("n", 1, "y", "x")


def node(operator, inputs, output, **attributes):
    return onnx.helper.make_node(operator, inputs.split(), [output], **attributes)


def write(path, nodes, constants=None, shape=ANY, kind=onnx.TensorProto.FLOAT, **metadata):
    """A model from `h` to `change`. Python floats become float32."""
    arrays = {name: np.asarray(value) for name, value in (constants or {}).items()}
    tensors = [
        onnx.numpy_helper.from_array(array.astype("f4") if array.dtype == float else array, name)
        for name, array in arrays.items()
    ]
    ports = [
        [onnx.helper.make_tensor_value_info(name, kind, dimensions)]
        for name, dimensions in (("h", shape), ("change", None))
    ]
    graph = onnx.helper.make_graph(nodes, "test", *ports, tensors)
    opsets = [onnx.helper.make_opsetid("", 17)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8)
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path)
    return path


def blur(path, reach=2, padded=True, shape=ANY, **metadata):
    """The mean of the columns within `reach`, less the column's own height."""
    side = 2 * reach + 1
    kernel = np.full((1, 1, side, side), 1 / side**2)
    kernel[0, 0, reach, reach] -= 1
    nodes = [node("Conv", "h kernel", "change", pads=[reach * padded] * 4)]
    return write(path, nodes, {"kernel": kernel}, shape, **metadata)


def blurred(heights, reach=2):
    """What `blur` should give."""
    windows = np.lib.stride_tricks.sliding_window_view(heights, (2 * reach + 1,) * 2)
    return windows.mean(axis=(2, 3), dtype=float) - heights[reach:-reach, reach:-reach]


def by_height(path, table):
    """Looks the change up by the column's height, which lets a test ask for any change."""
    nodes = [node("Cast", "h", "i", to=onnx.TensorProto.INT64), node("Gather", "table i", "change")]
    return write(path, nodes, {"table": np.resize(np.asarray(table, float), 1000)})


_RANDOM = np.random.default_rng(1)
_DENSE, _INTO, _AGAIN, _OUT = (
    _RANDOM.normal(size=shape) / 2 for shape in ((12, 5), (4, 5), (4, 4), (4, 1))
)


def unusual(path):
    """Each column's 3×3 slopes go row by row through layers that our own network lacks."""
    kernel = np.eye(9).reshape(9, 1, 3, 3)
    kernel[:, :, 1, 1] -= 1
    constants = {
        "kernel": kernel,
        "rows": [-1, 3, 3],
        "zero": 0.0,
        "two": 2.0,
        "twice": [1, 1, 2],
        "dense": _DENSE,
        "into": _INTO[None],
        "again": _AGAIN[None],
        "last": -1,
        "out": _OUT * 3,
        "centre": [4],
    }
    nodes = [
        node("Conv", "h kernel", "slopes"),
        node("Transpose", "slopes", "columns", perm=[0, 2, 3, 1]),
        node("Reshape", "columns rows", "patch"),
        node("Softmax", "patch", "soft", axis=2),
        node("Pow", "patch two", "squared"),
        node("Greater", "patch zero", "uphill"),
        node("Where", "uphill squared patch", "picked"),
        node("Concat", "soft picked", "joined", axis=2),
        node("LpNormalization", "joined", "unit", axis=2, p=2),
        node("Tile", "unit twice", "tiled"),
        node("MatMul", "tiled dense", "mixed"),
        node("Transpose", "mixed", "sequence", perm=[1, 0, 2]),
        node("RNN", "sequence into again", "states", hidden_size=4),
        node("Gather", "states last", "last_row"),
        node("Flatten", "last_row", "state", axis=2),
        node("Gemm", "state out", "flat"),
        node("Gather", "slopes centre", "one_channel", axis=1),
        node("Shape", "one_channel", "shape"),
        node("Reshape", "flat shape", "change"),
    ]
    return write(path, nodes, constants, halo=1)


def unusual_in_numpy(heights):
    patch = np.lib.stride_tricks.sliding_window_view(heights.astype(float), (3, 3))
    patch = patch - patch[..., 1:2, 1:2]
    soft = np.exp(patch) / np.exp(patch).sum(axis=-1, keepdims=True)
    joined = np.concatenate([soft, np.where(patch > 0, patch**2, patch)], axis=-1)
    mixed = np.tile(joined / np.linalg.norm(joined, axis=-1, keepdims=True), 2) @ _DENSE
    state = np.zeros(4)
    for row in range(3):
        state = np.tanh(mixed[..., row, :] @ _INTO.T + state @ _AGAIN.T)
    return (state @ _OUT * 3)[..., 0]
