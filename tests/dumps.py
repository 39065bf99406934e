"""Making a dump from code that blocks. The benchmarks use it too."""

from tgen.dumps import Dumps
from tgen.dumps.folder import DumpInfo
from tgen.world import World


def make_dump(dumps: Dumps, world: World, x: int, y: int, raw_heap: bool = False) -> DumpInfo:
    backend, spec = world.backend, world.source(None).world
    return backend.loop.run(lambda: dumps.create(backend, spec, x, y, raw_heap))
