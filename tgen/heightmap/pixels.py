"""A heightmap's mended pixels, kept in a cache file that all workers map and so share."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from tgen.errors import InputError, TgenError
from tgen.files import atomic_write
from tgen.heightmap.mending import filled, without_steps
from tgen.heightmap.reading import Heights, read_heights

VERSION = 1
"""Part of a stored chunk's key. Raise it when the same file would give other chunks."""
_FILES_KEPT = 4

Records = NDArray[np.void]
"""[y, x], with the field "value", and "mask" if there is one."""


@dataclass(frozen=True)
class Pixels:
    path: Path
    width: int | None
    mask: Path | None
    digest: str
    """Of the numbers, whatever kind of file holds them."""
    cache: Path

    @classmethod
    def of(cls, heights: Heights, path: Path, width: int | None, mask: Path | None) -> Self:
        masked = _read_mask(mask, heights)
        digest = _digest(heights, masked)
        cache = user_cache_path("tgen", appauthor=False) / "heightmaps" / f"{digest}.npy"
        pixels = cls(path, width, mask, digest, cache)
        if pixels._mapped() is None:
            pixels._keep(_mended(heights, masked))
        return pixels

    def open(self) -> Records:
        if (records := self._mapped()) is not None:
            return records
        heights = read_heights(self.path, self.width)
        masked = _read_mask(self.mask, heights)
        if _digest(heights, masked) != self.digest:
            raise InputError(f"{self.path.name} changed after it was loaded. Start tgen again.")
        return _mended(heights, masked)

    def _mapped(self) -> Records | None:
        with suppress(OSError, ValueError, EOFError):
            records: Records = np.load(self.cache, mmap_mode="r")
            os.utime(self.cache)
            return records
        return None

    def _keep(self, records: Records) -> None:
        """Without a cache, each worker reads the file itself."""
        with suppress(OSError, TgenError):
            self.cache.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(self.cache) as file:
                np.save(file, records)
            for old in sorted(self.cache.parent.glob("*.npy"), key=os.path.getmtime)[:-_FILES_KEPT]:
                old.unlink()


def _read_mask(path: Path | None, heights: Heights) -> NDArray[np.bool_] | None:
    if path is None:
        return None
    rows, columns = heights.values.shape
    greys = read_heights(path, columns).values
    if greys.shape != (rows, columns):
        raise InputError(
            f"The mask {path.name} has {greys.shape[1]:,} × {greys.shape[0]:,} pixels, and the "
            f"heightmap {columns:,} × {rows:,}. Give them one size."
        )
    masked: NDArray[np.bool_] = greys > np.nanmax(greys) / 2
    return masked


def _digest(heights: Heights, masked: NDArray[np.bool_] | None) -> str:
    digest = hashlib.sha256(f"{VERSION}:{heights.values.shape}:{heights.step:g}:".encode())
    for array in (heights.values, *([] if masked is None else [masked])):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _mended(heights: Heights, masked: NDArray[np.bool_] | None) -> Records:
    values = filled(heights.values)
    if heights.step:
        values = without_steps(values, heights.step)
    records = np.empty(values.shape, [("value", "<f4"), *[("mask", "u1")] * (masked is not None)])
    records["value"] = values
    if masked is not None:
        records["mask"] = masked
    return records
