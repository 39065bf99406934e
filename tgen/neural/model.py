"""Running any ONNX file that maps heights to a height change, in ONNX Runtime on the CPU."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tgen.errors import MissingExtraError
from tgen.neural.arrays import Maps, Work
from tgen.neural.catalog import read_model_file
from tgen.neural.errors import ModelError
from tgen.neural.synthetic import synthetic_terrain

try:
    import onnxruntime
except ImportError as error:
    raise MissingExtraError(
        "Post-processing needs ONNX Runtime, which is not installed or does not load. Run: "
        "pip install onnxruntime. If pip finds none, use Python 3.13 and, on a Mac, macOS 13 or "
        "later. On Windows it also needs Microsoft's Visual C++ Redistributable."
    ) from error

Heights = NDArray[np.float32]

FORMAT_VERSION = 1
OUR_NETWORKS = {1: "erosion-1", 2: "erosion-2"}
"""By design, the mark of a file that `tgen train` wrote. Its further outputs are its weights."""

LARGEST_HALO = 512
LARGEST_STRIDE = 256
LARGEST_CHANGE = 1024
SEAM_TOLERANCE = 0.01

_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}
_SHAPES = "[batch, 1, y, x], [batch, y, x] or [y, x]"


class Tiling(NamedTuple):
    """The tiles that a model takes."""

    halo: int
    stride: int
    least_core: int

    def core_for(self, side: int) -> int:
        """The smallest side of a tile, less its halo, that holds `side` columns."""
        return max(-(-side // self.stride) * self.stride, self.least_core)


class Model:
    """A model file, loaded. Its metadata gives `halo` and `stride`; docs/training.md has the rules.

    A tile is a square of heights whose origin and side are multiples of `stride` in world
    columns, with `halo` more columns of context all round.
    """

    batch = 1
    """How many tiles are worth sending at once. On a CPU, more only spill from the cache."""
    device_name = ""
    """Of the device, unless it is the CPU."""

    def __init__(self, path: Path, content: bytes | None = None, threads: int = 1) -> None:
        self.path = path
        self._session = self._open(read_model_file(path) if content is None else content, threads)
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        version = self._number("format", FORMAT_VERSION, 1, 1 << 31)
        if version > FORMAT_VERSION:
            raise self._error(f"is in model format {version}, which is too new. Upgrade tgen")
        self.stride = self._number("stride", 1, 1, LARGEST_STRIDE)
        self._read_signature()
        if "halo" in self.metadata:
            self.halo = self._number("halo", 0, 0, LARGEST_HALO)
        else:
            self.halo = self._own_crop()
        self._core = None if self._side is None else self._side - 2 * self.halo
        if self._core is not None and (self._core <= 0 or self._core % self.stride):
            raise self._error(
                f"takes {self._side} columns a side, which less its halo of {self.halo} on both "
                f"sides is no positive multiple of its stride, {self.stride}. Correct its metadata"
            )
        self.tiling = Tiling(self.halo, self.stride, self._core or 0)

    def compute(self, work: Work, batch: Sequence[Maps]) -> list[Maps]:
        """Run array code round the network, on the model's device. NumPy arrays in and out."""
        done = (
            work({name: each[None] for name, each in maps.items()}, self.predict) for maps in batch
        )
        return [{name: each[0] for name, each in maps.items()} for maps in done]

    def predict(self, tiles: Heights) -> Heights:
        """Heights [n, side, side] to their change, without the halo."""
        if self._core is None:
            change = self._predict_whole(tiles)
        else:
            change = self._predict_in_windows(tiles, self._core)
        largest = max(-change.min(), change.max())
        if not np.isfinite(largest):
            raise self._error(
                "gave NaN or infinity. Look for a division by zero or an overflow, "
                "also on flat ground and at negative heights"
            )
        if largest > LARGEST_CHANGE:
            raise self._error(
                f"gave a change of {largest:.0f} blocks, and the limit is {LARGEST_CHANGE}. "
                "It must give the change in height, not the new height"
            )
        return change

    def check(self) -> None:
        """Raise ModelError unless tiles that overlap agree, as those of neighbouring chunks do."""
        core = self.tiling.core_for(max(64, 8 * self.stride))
        side = core + 2 * self.halo
        shifts = [n * self.stride for n in (1, 7) if n * self.stride < core]
        land = synthetic_terrain(side + max(shifts, default=0), seed=0, slope=1.0)
        first = self.predict(land[None, :side, :side])[0]
        for shift in shifts:
            second = self.predict(land[None, shift : shift + side, shift : shift + side])[0]
            seam = np.abs(first[shift:, shift:] - second[:-shift, :-shift]).max()
            if seam > SEAM_TOLERANCE:
                raise self._error(
                    f"would leave seams of {seam:.2g} blocks between chunks: its halo "
                    f"({self.halo}) is too small or its stride ({self.stride}) is wrong. In its "
                    "metadata, set 'halo' to how far it looks and 'stride' to how much it shrinks "
                    "the map inside"
                )

    @property
    def design(self) -> int | None:
        """Which of network.py's networks this is, if any."""
        mark = self.metadata.get("network")
        return next((design for design, name in OUR_NETWORKS.items() if name == mark), None)

    def weights(self) -> dict[str, Heights]:
        """The weights of a file that `tgen train` wrote, by their names in PyTorch."""
        if self.design is None:
            raise self._error("is not a model.onnx that `tgen train` wrote. Give one that is")
        names = [output.name for output in self._session.get_outputs()[1:]]
        side = 2 * self.halo + self.stride
        arrays = self._session.run(names, {self._input: np.zeros((1, 1, side, side), np.float32)})
        return dict(zip(names, arrays, strict=True))

    def _predict_in_windows(self, tiles: Heights, core: int) -> Heights:
        """Cover the tiles with overlapping windows of the one size that the model takes."""
        side = tiles.shape[-1] - 2 * self.halo
        change = np.empty((len(tiles), side, side), np.float32)
        starts = [*range(0, side - core, core), side - core]
        for y, x in itertools.product(starts, repeat=2):
            window = tiles[:, y : y + core + 2 * self.halo, x : x + core + 2 * self.halo]
            change[:, y : y + core, x : x + core] = self._predict_whole(window)
        return change

    def _predict_whole(self, tiles: Heights) -> Heights:
        side = tiles.shape[-1]
        change = np.stack([self._run(tile) for tile in tiles])
        if change.shape[-1] == side:
            return change[:, self.halo : side - self.halo, self.halo : side - self.halo]
        extra, odd = divmod(change.shape[-1] - (side - 2 * self.halo), 2)
        if odd or not 0 <= extra <= self.halo:
            raise self._error(
                f"gave {change.shape[-1]} columns a side for {side}. With a halo of {self.halo} "
                f"it must give {side}, or crop up to the halo from every side alike"
            )
        return change[:, extra : change.shape[-1] - extra, extra : change.shape[-1] - extra]

    def _run(self, tile: Heights) -> Heights:
        given = np.ascontiguousarray(tile, self._type).reshape((1,) * (self._rank - 2) + tile.shape)
        try:
            (output,) = self._session.run([self._output], {self._input: given})
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise self._error(
                f"failed on heights of shape {list(given.shape)}. Check its shapes, and the "
                f"'stride' in its metadata. ONNX Runtime says: {error}"
            ) from None
        shape = np.shape(output)
        if len(shape) < 2 or shape[-1] != shape[-2] or set(shape[:-2]) - {1}:
            raise self._error(
                f"gave shape {list(shape)} for {list(given.shape)}. "
                f"It must give one change for each column, as {_SHAPES}"
            )
        return np.asarray(output, np.float32).reshape(shape[-2:])

    def _open(self, content: bytes, threads: int) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # failures arrive as exceptions
        # Idle threads that spin would take the cores that the generators need.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Otherwise a model could take any file under the current folder for its weights.
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", os.devnull
        )
        try:
            return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise self._error(
                "cannot be loaded. Export it as one ONNX file with its weights inside. "
                f"ONNX Runtime says: {error}"
            ) from None

    def _read_signature(self) -> None:
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        if len(inputs) != 1 or not outputs:
            raise self._error(
                f"has {len(inputs)} inputs and {len(outputs)} outputs. "
                "It must take the heights alone, and give their change"
            )
        heights, change = inputs[0], outputs[0]
        for port in (heights, change):
            if port.type not in _TYPES:
                raise self._error(f"has a {port.type} as {port.name!r}. Make that float32")
        shape = [size if isinstance(size, int) else None for size in heights.shape] or [None] * 4
        if not 2 <= len(shape) <= 4 or set(shape[:-2]) - {1, None} or shape[-1] != shape[-2]:
            raise self._error(
                f"takes shape {heights.shape}. It must take {_SHAPES}, with a batch of 1 or any, "
                "and y and x both open or both the same"
            )
        self._input, self._output, self._type = heights.name, change.name, _TYPES[heights.type]
        self._rank, self._side = len(shape), shape[-1]

    def _own_crop(self) -> int:
        """How many columns the model takes off each side."""
        side = self._side or -(-256 // self.stride) * self.stride
        return max(0, (side - len(self._run(synthetic_terrain(side, seed=0)))) // 2)

    def _number(self, key: str, default: int, least: int, most: int) -> int:
        text = self.metadata.get(key, str(default)).strip()
        if not (text.isdecimal() and len(text) < 12 and least <= int(text) <= most):
            raise self._error(
                f"has {text!r} as the {key!r} in its metadata. "
                f"Give a whole number from {least} to {most}"
            )
        return int(text)

    def _error(self, problem: str) -> ModelError:
        # The name alone: this text may reach an HTTP client.
        return ModelError(f"The model {self.path.name} {problem.rstrip('. ')}.")
