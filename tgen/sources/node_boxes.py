"""A square of a world as Luanti's nodes, from however many chunks it touches."""

from functools import partial

from tgen.export.games.luanti_nodes import NodeBox
from tgen.formats import tgc
from tgen.sources.encoder import Encoder, compress, memory_for
from tgen.sources.stored import Stored
from tgen.workers.loop import in_order


async def nodes_in(box: NodeBox, source: Stored, encoder: Encoder, gzipped: bool) -> bytes:
    size, (x0, y0, x1, y1) = source.world.profile.chunk_size, source.world.profile.bounds
    xs = range(max(box.x // size, x0), min((box.x + box.side - 1) // size, x1) + 1)
    ys = range(max(box.y // size, y0), min((box.y + box.side - 1) // size, y1) + 1)
    works = (partial(source.chunk, x, y) for y in ys for x in xs)
    files = [data async for data in in_order(works, source.in_flight)]
    memory = max(map(memory_for, files), default=0)
    return await encoder.run(partial(_encode, box, files, gzipped), memory)


def _encode(box: NodeBox, files: list[bytes], gzipped: bool) -> bytes:
    body = box.encode(map(tgc.decode, files))
    return compress(body) if gzipped else body
