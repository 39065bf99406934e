"""An area as one 3D model, with one floor and no walls between its chunks."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tgen import formats
from tgen.export.feed import Feed, scratch_beside
from tgen.export.spool import Spool
from tgen.files import atomic_write
from tgen.formats.voxels import glb, qb, vox
from tgen.formats.voxels.extent import Extent
from tgen.formats.voxels.runs import SIDES, Runs
from tgen.terrain.areas import Area

_SAMPLES = 16
_ESTIMATE_ERROR = 1.25
"""An estimate refuses only a file that seems this much too long. Writing checks exactly."""


def export_model(feed: Feed, area: Area, path: Path, solid: bool) -> None:
    extension = path.suffix.lower()
    check = {".vox": vox.check, ".qb": qb.check, ".glb": glb.check}[extension]
    extent = Extent(area.bounds, feed.chunk_size)
    check(extent)
    with atomic_write(path) as file, scratch_beside(path) as kept, scratch_beside(path) as scratch:
        if extension == ".glb":
            _check_likely_length(feed, area)

        # The floor is known only once every chunk has been seen, so they wait on disk.
        spool = Spool(kept)
        for chunk in feed.read(area):
            own = Extent.of(chunk)
            seen = extent if spool.places else own
            extent = replace(extent, floor=min(seen.floor, own.floor), top=max(seen.top, own.top))
            check(extent)
            spool.put(chunk)

        chunks = feed.track("Writing", _runs(spool, extent.floor), area.count, area.count)
        if extension == ".vox":
            vox.write(file, scratch, extent, chunks, solid)
        elif extension == ".qb":
            qb.write(file, extent, chunks, area.count)
        else:
            glb.write(file, scratch, extent, chunks)


def _check_likely_length(feed: Feed, area: Area) -> None:
    """Mesh a few chunks from all over a large area, rather than learn at the end that it fails."""
    stride = area.count // _SAMPLES
    if stride < _SAMPLES:
        return
    places = [place for number, place in enumerate(area) if number % stride == stride // 2]
    samples = feed.track("Estimating", feed.chunks(places), len(places), len(places))
    lengths = sum(len(formats.encode(chunk, "glb")) for chunk in samples)
    estimate = lengths / len(places) * area.count
    if estimate > glb.MAX_BYTES * _ESTIMATE_ERROR:
        raise glb.too_long(f"about {estimate / 2**30:,.1f} GiB")


def _runs(spool: Spool, floor: int) -> Iterator[Runs]:
    for chunk in spool.get(spool.places):
        yield Runs.of(chunk, floor, spool.get((chunk.x + dx, chunk.y + dy) for dx, dy in SIDES))
