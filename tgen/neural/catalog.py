"""Which model file each post-processor's name stands for. Loads no inference library."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tgen.limits import MIB
from tgen.neural.errors import ModelError

ERODE = Path(__file__).with_name("erode.onnx")
ERODE_1 = Path(__file__).with_name("erode-1.onnx")
"""Superseded, but the chunks that users stored with it open only with these bytes."""
LARGEST_FILE = 512 * MIB
RULES_VERSION = 1
"""Part of a stored chunk's key. Raise it when the same model would give other blocks."""

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


@dataclass(frozen=True)
class ModelFile:
    path: Path
    content: bytes = field(repr=False)
    """Read once, so that a file replaced meanwhile cannot write under the old one's key."""

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.content)


def catalog(models: Iterable[str]) -> dict[str, Path]:
    """The bundled models and each of `models`: NAME=FILE, or a FILE named by its stem."""
    files = {"erode": ERODE}
    for model in models:
        name, named, file = (part.strip() for part in model.partition("="))
        if not named or os.path.isfile(model):
            name, file = Path(model).stem, model
        if not _NAME.fullmatch(name):
            raise ModelError(
                f"{name!r} cannot name a model. Give NAME=FILE, with a NAME of up to 64 letters, "
                "digits, dashes and underscores."
            )
        if name in files:
            raise ModelError(f"There is already a model named {name}. Give OTHER_NAME={file}.")
        files[name] = Path(os.path.abspath(os.path.expanduser(file)))
    # An operator's own model may have had one of these names first.
    files.setdefault("mountains", ERODE)
    files.setdefault("rivers", ERODE)
    files.setdefault("erode-1", ERODE_1)
    return files


def name_today(name: str, its_fingerprint: str | None) -> str:
    """The name that now opens the chunks which were stored under `name`."""
    if name == "erode" and its_fingerprint == fingerprint(read_model_file(ERODE_1)):
        return "erode-1"
    return name


def fingerprint(content: bytes) -> str:
    return hashlib.sha256(b"%d:" % RULES_VERSION + content).hexdigest()


def read_model_file(path: Path) -> bytes:
    if not path.is_file():
        raise ModelError(f"There is no model file {path}. Give the path of an ONNX file.")
    if path.stat().st_size > LARGEST_FILE:
        raise ModelError(
            f"The model {path.name} is over the limit of {LARGEST_FILE // MIB} MiB. "
            "Give a smaller one."
        )
    try:
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot read the model {path}: {error.strerror}.") from None
