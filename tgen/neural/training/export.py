"""Writing the network as ONNX, in float32 and in int8."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxruntime import quantization

from tgen.files import atomic_write
from tgen.neural.model import FORMAT_VERSION, OUR_NETWORK, Heights
from tgen.neural.network import HALO, LARGEST_CHANGE, STRIDE, ErosionNetwork, Layer

_METADATA = {"format": str(FORMAT_VERSION), "halo": str(HALO), "stride": str(STRIDE)}


def export(network: ErosionNetwork, path: Path) -> None:
    """The weights are outputs too, which lets PyTorch run this file without the onnx package."""
    graph = _Graph(network)
    model = graph.model(weights_as_outputs=True)
    helper.set_model_props(model, _METADATA | {"network": OUR_NETWORK})
    _save(model, path)


def export_int8(network: ErosionNetwork, path: Path, samples: Iterable[Heights]) -> None:
    """Quantise the inner convolutions, with ranges measured on the tiles in `samples`."""
    feeds = ({"heights": tile[None, None]} for tile in samples)

    class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Heights] | None:
            return next(feeds, None)

    def quiet(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.ERROR

    logging.root.addFilter(quiet)  # the quantiser's advice is for people who call it themselves
    try:
        with tempfile.TemporaryDirectory() as folder:
            quantised = Path(folder, "int8.onnx")
            quantization.quantize_static(
                _Graph(network).model(weights_as_outputs=False),
                quantised,
                Samples(),
                op_types_to_quantize=["Conv"],
                # Eight bits cannot hold an altitude, nor a change to a fraction of a block.
                nodes_to_exclude=["stem", "head"],
                per_channel=True,
                reduce_range=True,  # sums of full-range weights overflow on AVX2
                activation_type=quantization.QuantType.QUInt8,
            )
            model = onnx.load(quantised)
    finally:
        logging.root.removeFilter(quiet)
    helper.set_model_props(model, _METADATA)
    _save(model, path)


def _save(model: onnx.ModelProto, path: Path) -> None:
    onnx.checker.check_model(model)
    with atomic_write(path) as file:
        file.write(model.SerializeToString())


class _Graph:
    """ErosionNetwork.forward, node by node."""

    def __init__(self, network: ErosionNetwork) -> None:
        state = network.state_dict() | {"stem.weight": network.stem_weight()}
        self.weights = {name: tensor.detach().cpu().numpy() for name, tensor in state.items()}
        self.network = network
        self.arrays: dict[str, NDArray[Any]] = {}
        self.nodes: list[onnx.NodeProto] = []

        phases = self.node("phases", "SpaceToDepth", "heights", blocksize=2)
        fine = self.layers("early", self.convolve("stem", phases))
        pooled = self.node("pool", "MaxPool", fine, kernel_shape=[2, 2], strides=[2, 2])
        coarse = self.layers("deep", self.convolve("widen", pooled))
        up = self.node("up", "ConvTranspose", coarse, *self.parameters("up"), strides=[2, 2])
        skipped = self.crop("crop", fine, 2 * len(network.deep))
        fine = self.node("skip", "Add", skipped, up)
        phases = self.convolve("head", self.layers("late", fine))
        merged = self.node("merge", "DepthToSpace", phases, blocksize=2)
        least = self.constant("least", np.array(-LARGEST_CHANGE, np.float32))
        most = self.constant("most", np.array(LARGEST_CHANGE, np.float32))
        self.node("change", "Clip", merged, least, most)

    def node(self, name: str, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(self, name: str, array: NDArray[Any]) -> str:
        self.arrays[name] = array
        return name

    def parameters(self, name: str) -> list[str]:
        return [self.constant(key, self.weights[key]) for key in (f"{name}.weight", f"{name}.bias")]

    def convolve(self, name: str, x: str) -> str:
        return self.node(name, "Conv", x, *self.parameters(name))

    def crop(self, name: str, x: str, rim: int) -> str:
        bounds = {"starts": [rim, rim], "ends": [-rim, -rim], "axes": [2, 3]}
        inputs = [self.constant(f"{name}.{key}", np.array(pair)) for key, pair in bounds.items()]
        return self.node(name, "Slice", x, *inputs)

    def layers(self, group: str, x: str) -> str:
        for index, layer in enumerate(self.network.get_submodule(group).children()):
            assert isinstance(layer, Layer)
            name = f"{group}.{index}"
            kernel = self.constant(f"{name}.kernel", layer.kernel().detach().cpu().numpy())
            bias = self.constant(f"{name}.conv.bias", self.weights[f"{name}.conv.bias"])
            x = self.node(f"{name}.conv", "Conv", x, kernel, bias)
            slopes = self.weights[f"{name}.bend.weight"][:, None, None]
            if len(slopes) == 1:
                x = self.node(name, "LeakyRelu", x, alpha=slopes.item())
            else:
                x = self.node(name, "PRelu", x, self.constant(f"{name}.slopes", slopes))
        return x

    def model(self, weights_as_outputs: bool) -> onnx.ModelProto:
        def port(name: str, *shape: int | str) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

        outputs = [port("change", "batch", 1, "core_y", "core_x")]
        arrays = self.arrays
        if weights_as_outputs:
            arrays = arrays | self.weights
            outputs += [port(name, *array.shape) for name, array in self.weights.items()]
        graph = helper.make_graph(
            self.nodes,
            "erosion",
            [port("heights", "batch", 1, "y", "x")],
            outputs,
            [numpy_helper.from_array(array, name) for name, array in arrays.items()],
        )
        opsets = [helper.make_opsetid("", 17)]
        return helper.make_model(graph, producer_name="tgen", opset_imports=opsets, ir_version=8)
