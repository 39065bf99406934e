"""The networks of network.py as ONNX graphs, node by node."""

from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from tgen.neural.network import LARGEST_CHANGE, Erosion1, Erosion2, Layer, Network, steps_of


def onnx_model(network: Network, weights_as_outputs: bool) -> onnx.ModelProto:
    graph = _Graph(network)
    phases = graph.node("phases", "SpaceToDepth", "heights", blocksize=2)
    if isinstance(network, Erosion1):
        graph.weights["stem.weight"] = _array(network.stem_weight())
        phases = _erosion_1(graph, phases)
    else:
        assert isinstance(network, Erosion2)
        phases = _erosion_2(graph, phases)
    merged = graph.node("merge", "DepthToSpace", phases, blocksize=2)
    least = graph.constant("least", np.array(-LARGEST_CHANGE, np.float32))
    most = graph.constant("most", np.array(LARGEST_CHANGE, np.float32))
    graph.node("change", "Clip", merged, least, most)
    return graph.model(weights_as_outputs)


def _erosion_2(graph: "_Graph", phases: str) -> str:
    steps = graph.node("steps", "Conv", phases, graph.constant("steps.kernel", _step_kernel()))
    fine = graph.layers("early", graph.convolve("stem", steps))
    down = graph.convolve("down", fine, strides=[2, 2])
    coarse = graph.layers("deep", graph.node("both", "Add", down, graph.pool_and_widen(fine)))
    fine = graph.layers("late", graph.rejoin(fine, coarse, len(graph.parts("deep"))))
    smoothing = graph.crop("smoothing", graph.convolve("direct", steps), graph.halo // 2 - 1)
    return graph.node("sum", "Add", graph.convolve("head", fine), smoothing)


def _erosion_1(graph: "_Graph", phases: str) -> str:
    fine = graph.layers("early", graph.convolve("stem", phases))
    coarse = graph.layers("deep", graph.pool_and_widen(fine))
    fine = graph.layers("late", graph.rejoin(fine, coarse, 2 * len(graph.parts("deep"))))
    return graph.convolve("head", fine)


def _step_kernel() -> NDArray[np.float32]:
    """`steps_of` as a 2×2 convolution of the phases: its answer to a 1 at each tap."""
    impulses = functional.pixel_shuffle(torch.eye(16).reshape(16, 4, 2, 2), 2)
    return _array(steps_of(impulses).flatten(1).T.reshape(-1, 4, 2, 2))


def _array(tensor: Tensor) -> NDArray[np.float32]:
    return tensor.detach().cpu().numpy()


class _Graph:
    def __init__(self, network: Network) -> None:
        self.weights = {name: _array(tensor) for name, tensor in network.state_dict().items()}
        self.halo = network.halo
        self._network = network
        self._arrays: dict[str, NDArray[Any]] = {}
        self._nodes: list[onnx.NodeProto] = []

    def node(self, name: str, operator: str, *inputs: str, **attributes: Any) -> str:
        self._nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(self, name: str, array: NDArray[Any]) -> str:
        self._arrays[name] = array
        return name

    def parts(self, group: str) -> list[Layer]:
        children = self._network.get_submodule(group).children()
        return [child for child in children if isinstance(child, Layer)]

    def convolve(self, name: str, x: str, operator: str = "Conv", **attributes: Any) -> str:
        keys = (f"{name}.weight", f"{name}.bias")
        parameters = (self.constant(key, self.weights[key]) for key in keys)
        return self.node(name, operator, x, *parameters, **attributes)

    def crop(self, name: str, x: str, rim: int) -> str:
        bounds = {"starts": [rim, rim], "ends": [-rim, -rim], "axes": [2, 3]}
        inputs = [self.constant(f"{name}.{key}", np.array(pair)) for key, pair in bounds.items()]
        return self.node(name, "Slice", x, *inputs)

    def pool_and_widen(self, fine: str) -> str:
        pooled = self.node("pool", "MaxPool", fine, kernel_shape=[2, 2], strides=[2, 2])
        return self.convolve("widen", pooled)

    def rejoin(self, fine: str, coarse: str, rim: int) -> str:
        up = self.convolve("up", coarse, "ConvTranspose", strides=[2, 2])
        return self.node("skip", "Add", self.crop("crop", fine, rim), up)

    def layers(self, group: str, x: str) -> str:
        for index, layer in enumerate(self.parts(group)):
            name = f"{group}.{index}"
            kernel = self.constant(f"{name}.kernel", _array(layer.kernel()))
            bias = self.constant(f"{name}.conv.bias", self.weights[f"{name}.conv.bias"])
            x = self.node(f"{name}.conv", "Conv", x, kernel, bias)
            bends = self.weights.get(f"{name}.bend.weight")
            if bends is None:
                x = self.node(name, "Relu", x)
            elif len(bends) == 1:
                x = self.node(name, "LeakyRelu", x, alpha=bends.item())
            else:
                by_channel = self.constant(f"{name}.slopes", bends[:, None, None])
                x = self.node(name, "PRelu", x, by_channel)
        return x

    def model(self, weights_as_outputs: bool) -> onnx.ModelProto:
        def port(name: str, *shape: int | str) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

        outputs = [port("change", "batch", 1, "core_y", "core_x")]
        arrays = self._arrays
        if weights_as_outputs:
            arrays = arrays | self.weights
            outputs += [port(name, *array.shape) for name, array in self.weights.items()]
        graph = helper.make_graph(
            self._nodes,
            "erosion",
            [port("heights", "batch", 1, "y", "x")],
            outputs,
            [numpy_helper.from_array(array, name) for name, array in arrays.items()],
        )
        opsets = [helper.make_opsetid("", 17)]
        return helper.make_model(graph, producer_name="tgen", opset_imports=opsets, ir_version=8)
