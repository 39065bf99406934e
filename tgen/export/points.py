"""An area's entities and landmarks as GeoJSON or CSV."""

import csv
import hashlib
import io
import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from tgen import limits
from tgen.errors import InputError, LimitError
from tgen.export.feed import Feed, scratch_beside
from tgen.export.geotiff import LOCAL_CRS
from tgen.files import atomic_write
from tgen.formats.documents import dump_json, entity_documents
from tgen.terrain.areas import Area
from tgen.terrain.chunk import Chunk
from tgen.terrain.entities import UNITS_PER_BLOCK
from tgen.terrain.lattice import Lattice, blocks_of

LANDMARK_SQUARE = 8192
"""Blocks a side that are asked for landmarks at once."""


class Point(NamedTuple):
    group: str
    x: float
    y: float
    z: float | None
    fields: dict[str, Any]

    @property
    def coordinates(self) -> list[float]:
        return [self.x, -self.y] + ([] if self.z is None else [self.z])

    @property
    def properties(self) -> dict[str, Any]:
        fields = {"group_" if key == "group" else key: each for key, each in self.fields.items()}
        return {"group": self.group, "x": self.x, "y": self.y, "z": self.z, **fields}


def export_points(feed: Feed, area: Area, path: Path, layer: str | None) -> None:
    """`layer` is "entities", "landmarks", or None for all that the world has."""
    layer = layer and layer.strip().lower()
    if layer not in (None, "entities", "landmarks"):
        raise InputError(
            f"A {path.suffix} holds points, so its --layer is entities or landmarks. "
            f"For {layer[:60]!r}, name the file .tif."
        )
    if layer == "landmarks" and not feed.landmarks:
        raise InputError("This profile's preview has no landmarks. Use --layer entities.")
    entities = () if layer == "landmarks" else _entities(feed, feed.within_limits(area))
    landmarks = () if layer == "entities" else _landmarks(feed, area.clipped(feed.bounds))
    with atomic_write(path) as file:
        if path.suffix.lower() == ".geojson":
            _write_geojson(file, chain(landmarks, entities))
        else:
            with scratch_beside(path) as scratch:
                _write_csv(file, scratch, chain(landmarks, entities))


def _entities(feed: Feed, area: Area) -> Iterator[Point]:
    """A declared group may list what stands in other chunks, which may list it too."""
    with closing(sqlite3.connect("")) as declared:  # a temporary file
        declared.execute("CREATE TABLE points (digest BLOB PRIMARY KEY, point BLOB)")
        for chunk in feed.read(area):
            twins = Counter[bytes]()
            for point in _points_of(chunk):
                place = int(point.x // chunk.size), int(point.y // chunk.size)
                if point.group in chunk.fixed_groups:
                    yield point
                elif place in area:
                    twins[text := dump_json(point._replace(z=None))] += 1
                    digest = hashlib.sha256(text + b"%d" % twins[text]).digest()
                    # Only the chunk that it stands in may know its z.
                    if_known = "REPLACE" if place == (chunk.x, chunk.y) else "IGNORE"
                    statement = f"INSERT OR {if_known} INTO points VALUES (?, ?)"
                    declared.execute(statement, (digest, dump_json(point)))
        for (text,) in declared.execute("SELECT point FROM points ORDER BY rowid"):
            yield Point(*json.loads(text))


def _points_of(chunk: Chunk) -> Iterator[Point]:
    for group, entities in entity_documents(chunk).items():
        for fields in entities:
            x, y, z = (units / UNITS_PER_BLOCK for units in fields.pop("position"))
            yield Point(group, x, y, z, fields)


def _landmarks(feed: Feed, area: Area) -> Iterator[Point]:
    if not feed.landmarks:
        return
    size, side = feed.chunk_size, LANDMARK_SQUARE
    x0, y0, x1, y1 = blocks_of(area.bounds, size)
    whole = Lattice(x0, y0, 1, x1 - x0 + 1, y1 - y0 + 1)
    squares: Iterable[Lattice] = whole.pieces(side)
    count = whole.count_pieces(side)
    if area.count < count:  # a few chunks, far apart
        squares = (Lattice(x * size, y * size, 1, size, size) for x, y in area)
        count = area.count
    if count > limits.EXPORT_CHUNKS:
        raise LimitError(
            f"Finding those landmarks would take {count:,} squares of {side:,} blocks a side, and "
            f"the limit is {limits.EXPORT_CHUNKS:,}. Export the area in parts."
        )
    for square in feed.track("Finding landmarks", squares, count, area.count):
        for name, x, y, z in feed.landmarks(square.x, square.y, square.columns, square.rows):
            if (x // size, y // size) in area:
                # Post-processing moves the ground that the preview's z stood on.
                yield Point(
                    "landmarks", x + 0.5, y + 0.5, z if feed.is_raw else None, {"name": name}
                )


def _write_geojson(file: BinaryIO, points: Iterable[Point]) -> None:
    # Today's GeoJSON knows only longitudes. GDAL, and so QGIS, still reads the older `crs`.
    crs = dump_json({"type": "name", "properties": {"name": LOCAL_CRS}})
    file.write(b'{"type":"FeatureCollection","crs":%b,"features":[' % crs)
    for number, point in enumerate(points):
        geometry = {"type": "Point", "coordinates": point.coordinates}
        feature = {"type": "Feature", "geometry": geometry, "properties": point.properties}
        file.write((b",\n" if number else b"\n") + dump_json(feature))
    file.write(b"\n]}\n")


def _write_csv(file: BinaryIO, scratch: BinaryIO, points: Iterable[Point]) -> None:
    """The rows wait in `scratch` until all the columns are known."""
    columns = dict.fromkeys(["group", "name", "x", "y", "z"])
    for point in points:
        columns |= dict.fromkeys(point.properties)
        scratch.write(dump_json(point) + b"\n")
    scratch.seek(0)
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")  # Excel needs the mark
    writer = csv.DictWriter(text, [*columns, "WKT"])
    writer.writeheader()
    for point in (Point(*json.loads(line)) for line in scratch):
        shape = f"POINT{'' if point.z is None else ' Z'} ({' '.join(map(str, point.coordinates))})"
        writer.writerow(
            {key: _cell(each) for key, each in point.properties.items()} | {"WKT": shape}
        )
    text.detach()


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return dump_json(value).decode()
    # A spreadsheet would run a guest's text that starts like a formula.
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r"))
    return f"'{value}" if is_formula else value
