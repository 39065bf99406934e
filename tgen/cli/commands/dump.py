"""`tgen dump`: generate a chunk, then write the guest's memory to a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tgen.cli.inputs import inputs_of
from tgen.cli.options import X, Y, with_settings

if TYPE_CHECKING:
    from tgen.world import Settings

Output = Annotated[
    Path, typer.Option("--output", "-o", metavar="FILE", help="The Windows minidump to write.")
]
RawHeap = Annotated[bool, typer.Option("--raw-heap", help="Also write the heap to FILE.heap.")]
Traced = Annotated[
    bool, typer.Option("--trace", help="Also write every import call to FILE.trace. Slow.")
]


@with_settings("profile", "seed", "options", "engine", "store", "workers", "timeout", "game")
def dump(
    context: typer.Context,
    x: X,
    y: Y,
    output: Output,
    settings: "Settings",
    raw_heap: RawHeap = False,
    trace: Traced = False,
) -> None:
    """Generate a chunk, then dump the guest's memory.

    After a fault or a time-out, the dump holds the faulting state. It always runs under Unicorn.
    """
    from tgen.dumps.capture import dump_chunk, heap_beside, trace_beside
    from tgen.errors import InputError
    from tgen.files import protect_inputs
    from tgen.world import Service

    if output.is_dir():
        raise InputError(f"Cannot write {output}: it is a folder. Name a file, such as chunk.dmp.")
    beside = {
        "raw_heap": heap_beside(output) if raw_heap else None,
        "trace": trace_beside(output) if trace else None,
    }
    with Service(settings) as service:
        outputs = [output, *filter(None, beside.values())]
        protect_inputs(outputs, inputs_of(context, service))
        backend, world = service.backend, service.world().source(None).world
        record = backend.loop.run(
            lambda: dump_chunk(backend, world, x, y, output, raw_heap=raw_heap, trace=trace)
        )
    if record.report:
        typer.echo(f"{record.report}\n", err=True)
    facts = {
        "minidump": output,
        **beside,
        "chunk_address": record.chunk_address,
        "manager_address": record.manager_address,
        "heap_address": record.heap_address,
        "fault": record.fault,
    }
    for name, value in facts.items():
        if value:
            typer.echo(f"{name}: {value:#x}" if isinstance(value, int) else f"{name}: {value}")
