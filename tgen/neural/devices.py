"""Choosing where a model runs."""

import importlib.metadata
import logging
from pathlib import Path

from tgen.errors import MissingExtraError
from tgen.neural.errors import DeviceError
from tgen.neural.model import Model

log = logging.getLogger(__name__)


def choose_device(wanted: str) -> str:
    """Settle a wish of auto, cpu or cuda on one of the last two."""
    if wanted == "cpu":
        return "cpu"
    try:
        torch_version = importlib.metadata.version("torch")
    except importlib.metadata.PackageNotFoundError:
        if wanted == "auto":
            return "cpu"
        raise MissingExtraError.for_extra("gpu", "--device cuda") from None
    if wanted == "auto" and torch_version.endswith("+cpu"):
        return "cpu"  # without the seconds that importing PyTorch takes
    try:
        import torch
    except (ImportError, OSError) as error:
        _do_without_gpu(wanted, f"PyTorch does not load ({error}). Install it again")
        return "cpu"

    if torch.cuda.is_available():
        return "cuda"
    if wanted == "auto":
        return "cpu"
    if torch.version.cuda is None:
        raise _refusal(f"PyTorch {torch.__version__} was built without CUDA. Install a CUDA build")
    raise _refusal("PyTorch finds no NVIDIA GPU. Check the driver with nvidia-smi")


def load_model(path: Path, content: bytes, device: str) -> Model:
    """A model that has passed its checks. Only our own network can move to a GPU."""
    model = Model(path, content)
    model.check()
    if model.design is None:
        if device == "cuda":
            log.info("%s runs on the CPU: only what `tgen train` writes runs on CUDA.", path.name)
        return model
    if choose_device(device) == "cpu":
        return model
    from tgen.neural.torch_model import TorchModel

    try:
        return TorchModel(path, content, device="cuda")
    except (RuntimeError, AssertionError, DeviceError) as error:
        # A GPU that is full, or too old for this PyTorch, still counts as available.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        _do_without_gpu(device, f"the model fails on the GPU ({cause}). Check it with nvidia-smi")
        return model


def _do_without_gpu(wanted: str, cause: str) -> None:
    if wanted != "auto":
        raise _refusal(cause)
    log.warning("Running on the CPU, because %s, or use --device cpu.", cause)


def _refusal(cause: str) -> DeviceError:
    return DeviceError(f"Cannot use --device cuda: {cause}, or use --device cpu.")
