"""A square of columns as Luanti's nodes, in runs that Lua reads in place."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tgen.export.games.blocks import AIR, Chooser
from tgen.terrain.blocks import spread
from tgen.terrain.chunk import Chunk
from tgen.terrain.lattice import overlap

VERSION = 1
"""A world keeps the mod that it was written with, so another layout needs another route."""
MAX_SIDE = 128
MAX_TABLE_CHARACTERS = 16_384
"""As JSON. Escaped, it must fit the head of a request."""
_RUN = np.dtype([("top", "<i4"), ("node", "<u2")])


@dataclass(frozen=True)
class NodeBox:
    """`side` × `side` columns from block (x, y) on, at every height."""

    x: int
    y: int
    side: int
    world_key: str
    own_table: Mapping[str, str]
    """The profile's node for some of its blocks."""
    given_table: Mapping[str, str]
    """The client's, which wins."""

    @property
    def stamp(self) -> str:
        """Changes with anything on the server that decides the nodes."""
        decisive = json.dumps([self.world_key, dict(self.own_table)], sort_keys=True)
        return hashlib.sha256(decisive.encode()).hexdigest()[:32]

    def encode(self, chunks: Iterable[Chunk]) -> bytes:
        """Columns that none of the chunks has are air."""
        chooser, sea_level = None, None
        columns, runs = [np.empty(0, np.int64)], [np.empty(0, _RUN)]
        for chunk in chunks:
            chooser = chooser or Chooser("luanti", chunk.palette, self.given_table, self.own_table)
            sea_level = chunk.sea_level
            left, top = chunk.x * chunk.size - self.x, chunk.y * chunk.size - self.y
            here, its = overlap((self.side, self.side), left, top, (chunk.size, chunk.size))
            places = np.arange(self.side**2).reshape(self.side, self.side)[here].ravel()
            for owners, part in _runs(chunk, its, chooser):
                columns.append(places[owners])
                runs.append(part)

        column = np.concatenate(columns)
        order = np.argsort(column, kind="stable")
        column, joined = column[order], np.concatenate(runs)[order]
        is_last = np.r_[column[1:] != column[:-1], True][: len(column)]
        goes_on = np.r_[joined["node"][1:] == joined["node"][:-1], False][: len(column)]
        kept = np.where(is_last, joined["node"] != AIR, ~goes_on)
        column, joined = column[kept], joined[kept]

        firsts = np.searchsorted(column, np.arange(self.side**2 + 1)).astype("<u4")
        # The mod waits for any node that its game lacks, so only those in use are named.
        used, joined["node"] = np.unique(joined["node"], return_inverse=True)
        body: bytes = firsts.tobytes() + joined.tobytes()
        solid = joined["top"][used[joined["node"]] != AIR]
        head = {
            "version": VERSION,
            "key": self.world_key,
            "stamp": self.stamp,
            "side": self.side,
            "sea_level": sea_level,
            "top": int(solid.max(initial=-(1 << 31))),
            "nodes": [chooser.blocks[each] for each in used] if chooser else [],
            "bytes": len(body),
        }
        return json.dumps(head).encode() + b"\n" + body


def _runs(
    chunk: Chunk, window: tuple[slice, slice], chooser: Chooser
) -> Sequence[tuple[NDArray[np.int64], NDArray[np.void]]]:
    """The rock, the stored blocks and the sea of some columns, with the column of each run."""
    bottom, count = chunk.bottom[window].ravel(), chunk.count[window].ravel()
    numbers = chooser.numbers(chunk)[spread(chunk.start[window].ravel(), count)]
    columns = np.arange(len(bottom))
    owners = columns.repeat(count)
    ends = np.ones(len(numbers), np.bool_)
    ends[:-1] = (numbers[1:] != numbers[:-1]) | (owners[1:] != owners[:-1])
    parts = [
        (columns, _packed(bottom, chooser.rock)),
        (owners[ends], _packed(spread(bottom + 1, count)[ends], numbers[ends])),
    ]
    if chunk.sea_level is not None:
        flooded = columns[bottom + count <= chunk.sea_level]
        parts.append((flooded, _packed(np.full(len(flooded), chunk.sea_level + 1), chooser.sea)))
    return parts


def _packed(tops: NDArray[np.integer], nodes: NDArray[np.uint16] | int) -> NDArray[np.void]:
    runs = np.empty(len(tops), _RUN)
    runs["top"], runs["node"] = tops, nodes
    return runs
