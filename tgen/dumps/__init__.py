"""Memory dumps of a guest: making one, and a server's folder of them."""

from tgen.dumps.capture import DumpQuotaError, dump_chunk, heap_beside, trace_beside
from tgen.dumps.folder import DumpInfo, Dumps, UnknownDumpError
from tgen.emulator.debug.dump_reader import NotInDumpError

__all__ = [
    "DumpInfo",
    "DumpQuotaError",
    "Dumps",
    "NotInDumpError",
    "UnknownDumpError",
    "dump_chunk",
    "heap_beside",
    "trace_beside",
]
