"""Recording a network's operations as an ONNX graph.

PyTorch's exporter is not used: a model's key is the hash of its file, which must not change with
PyTorch's version, and this graph is shaped for ONNX Runtime's fast convolutions.
"""

from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from tgen.neural.network import LARGEST_CHANGE, Layer, Network, Operations, SlopeConv, steps_of


def onnx_model(network: Network, weights_as_outputs: bool) -> onnx.ModelProto:
    graph = _Graph(network)
    network.flow(graph, "heights")
    return graph.model(weights_as_outputs)


def _step_kernel() -> NDArray[np.float32]:
    """`steps_of` as a 2×2 convolution of the phases: its answer to a 1 at each tap."""
    impulses = functional.pixel_shuffle(torch.eye(16).reshape(16, 4, 2, 2), 2)
    return _array(steps_of(impulses).flatten(1).T.reshape(-1, 4, 2, 2))


def _array(tensor: Tensor) -> NDArray[np.float32]:
    return tensor.detach().cpu().numpy()


class _Graph(Operations):
    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.weights = {name: _array(tensor) for name, tensor in network.state_dict().items()}
        self._arrays: dict[str, NDArray[Any]] = {}
        self._nodes: list[onnx.NodeProto] = []

    def node(self, name: str, operator: str, *inputs: str, **attributes: Any) -> str:
        self._nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(self, name: str, array: NDArray[Any]) -> str:
        self._arrays[name] = array
        return name

    def phases(self, heights: str) -> str:
        return self.node("phases", "SpaceToDepth", heights, blocksize=2)

    def steps(self, heights: str) -> str:
        kernel = self.constant("steps.kernel", _step_kernel())
        return self.node("steps", "Conv", self.phases(heights), kernel)

    def module(self, name: str, x: str) -> str:
        module = self.network.get_submodule(name)
        if isinstance(module, nn.Sequential):
            for index in range(len(module)):
                x = self.module(f"{name}.{index}", x)
            return x
        if isinstance(module, Layer):
            return self._layer(name, module, x)
        if isinstance(module, SlopeConv):
            self.weights[f"{name}.weight"] = _array(module.kernel())
        operator = "ConvTranspose" if isinstance(module, nn.ConvTranspose2d) else "Conv"
        strides = None if module.stride == (1, 1) else module.stride
        keys = (f"{name}.weight", f"{name}.bias")
        parameters = (self.constant(key, self.weights[key]) for key in keys)
        return self.node(name, operator, x, *parameters, strides=strides)

    def cropped_module(self, name: str, module: str, x: str, rim: int) -> str:
        return self.crop(name, self.module(module, x), rim)

    def to_precision_of(self, name: str, x: str) -> str:
        return x

    def pool(self, x: str) -> str:
        return self.node("pool", "MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])

    def crop(self, name: str, x: str, rim: int) -> str:
        bounds = {"starts": [rim, rim], "ends": [-rim, -rim], "axes": [2, 3]}
        inputs = [self.constant(f"{name}.{key}", np.array(pair)) for key, pair in bounds.items()]
        return self.node(name, "Slice", x, *inputs)

    def add(self, name: str, x: str, y: str) -> str:
        return self.node(name, "Add", x, y)

    def merge(self, phases: str) -> str:
        merged = self.node("merge", "DepthToSpace", phases, blocksize=2)
        least = self.constant("least", np.array(-LARGEST_CHANGE, np.float32))
        most = self.constant("most", np.array(LARGEST_CHANGE, np.float32))
        return self.node("change", "Clip", merged, least, most)

    def _layer(self, name: str, layer: Layer, x: str) -> str:
        kernel = self.constant(f"{name}.kernel", _array(layer.kernel()))
        bias = self.constant(f"{name}.conv.bias", self.weights[f"{name}.conv.bias"])
        x = self.node(f"{name}.conv", "Conv", x, kernel, bias)
        bends = self.weights.get(f"{name}.bend.weight")
        if bends is None:
            return self.node(name, "Relu", x)
        if len(bends) == 1:
            return self.node(name, "LeakyRelu", x, alpha=bends.item())
        return self.node(name, "PRelu", x, self.constant(f"{name}.slopes", bends[:, None, None]))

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
