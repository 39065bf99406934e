"""Writing the network as ONNX, in float32 and in int8."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path

import onnx
from onnx import helper
from onnxruntime import quantization

from tgen.files import atomic_write
from tgen.neural.model import FORMAT_VERSION, OUR_NETWORKS, Heights
from tgen.neural.network import STRIDE, Network
from tgen.neural.training.graph import onnx_model


def export(network: Network, path: Path) -> None:
    """The weights are outputs too, which lets PyTorch run this file without the onnx package."""
    model = onnx_model(network, weights_as_outputs=True)
    helper.set_model_props(model, _metadata(network) | {"network": OUR_NETWORKS[network.design]})
    _save(model, path)


def export_int8(network: Network, path: Path, samples: Iterable[Heights]) -> None:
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
                onnx_model(network, weights_as_outputs=False),
                quantised,
                Samples(),
                op_types_to_quantize=["Conv", "Relu"],  # else each ReLU runs in float32
                # Eight bits cannot hold an altitude, nor a change to a fraction of a block.
                nodes_to_exclude=["steps", "stem", *network.outputs],
                per_channel=True,
                reduce_range=True,  # sums of full-range weights overflow on AVX2
                activation_type=quantization.QuantType.QUInt8,
            )
            model = onnx.load(quantised)
    finally:
        logging.root.removeFilter(quiet)
    helper.set_model_props(model, _metadata(network))
    _save(model, path)


def _metadata(network: Network) -> dict[str, str]:
    return {"format": str(FORMAT_VERSION), "halo": str(network.halo), "stride": str(STRIDE)}


def _save(model: onnx.ModelProto, path: Path) -> None:
    onnx.checker.check_model(model)
    with atomic_write(path) as file:
        file.write(model.SerializeToString())
