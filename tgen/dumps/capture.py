"""Generating one chunk in a worker, and dumping the guest as it then stands."""

import logging
import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import Field

from tgen.emulator import EngineName, GuestFault, Machine
from tgen.emulator.debug.minidump import Minidump, contents
from tgen.emulator.debug.report import last_instruction
from tgen.emulator.debug.symbols import is_code
from tgen.emulator.engines.table import can_run
from tgen.emulator.guest import AnyGuest
from tgen.emulator.inspection.trace import trace as trace_calls
from tgen.emulator.windows.runtime.console import log as console
from tgen.errors import InputError, TgenError
from tgen.files import atomic_write, patiently, replaced_together, scratch_path
from tgen.generator import Generator, Profile
from tgen.sources.backend import Backend
from tgen.sources.spec import WorldRecord, WorldSpec

_WRITING_SECONDS = 120
_MINIDUMP, _HEAP, _TRACE = "minidump", "heap", "trace"


class DumpQuotaError(TgenError):
    """Another dump would not fit in the quota. Nothing is ever deleted to make room."""


class DumpRecord(WorldRecord):
    """What a minidump's comment stream holds, as JSON."""

    format: Literal[1] = 1
    x: int = Field(description="In chunks.")
    y: int = Field(description="In chunks.")
    created: datetime
    chunk_address: int | None = Field(description="Null if the guest faulted before giving it.")
    manager_address: int | None = Field(description="Null if the profile saves no `manager`.")
    heap_address: int
    code_address: int = Field(description="The faulting instruction, or else the entry point.")
    fault: str | None = Field(description="The cause, if the guest faulted or timed out.")
    report: str | None = Field(description="The full fault report.")


def heap_beside(minidump: Path) -> Path:
    return minidump.with_name(f"{minidump.name}.heap")


def trace_beside(minidump: Path) -> Path:
    return minidump.with_name(f"{minidump.name}.trace")


@dataclass(frozen=True)
class _Order:
    x: int
    y: int
    timeout: float
    folder: Path
    raw_heap: bool
    trace: bool
    room: int | None


async def dump_chunk(
    backend: Backend,
    world: WorldSpec,
    x: int,
    y: int,
    path: Path,
    *,
    raw_heap: bool = False,
    trace: bool = False,
    room: int | None = None,
) -> DumpRecord:
    """Write a minidump to `path`, and beside it the raw heap and the trace if asked.

    A guest's fault is no error here: the dump then holds the faulting state.
    """
    world.profile.check(x, y)
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}. Name a file in a folder that exists and is yours.")
    # The folder is this process's, so a worker that is killed leaves nothing behind.
    with replaced_together(path) as files, scratch_path(path.parent.absolute()) as folder:
        folder.mkdir(mode=0o700)
        order = _Order(x, y, backend.timeout(world.profile), folder, raw_heap, trace, room)
        seconds = world.profile.boot_timeout + 2 * order.timeout + _WRITING_SECONDS
        # Unicorn dumps, if it can. Nothing is stored, so a pinned world serves what it did.
        profile = replace(
            world.profile, spec=world.profile.spec.model_copy(update={"engine": None})
        )
        dump = partial(_generate_and_dump, profile, world.seed, order)
        record = await backend.workers.run(dump, seconds)
        wanted = [(raw_heap, _HEAP, heap_beside(path)), (trace, _TRACE, trace_beside(path))]
        for is_made, made, target in [*wanted, (True, _MINIDUMP, path)]:
            if is_made:
                patiently(partial((folder / made).replace, files.path_for(target)))
    return record


def _generate_and_dump(profile: Profile, seed: int, order: _Order) -> DumpRecord:
    record, refused = _dump_on("unicorn", profile, seed, order)
    if not refused or not can_run("native", profile.bits):
        return record
    if order.trace:
        with (order.folder / _TRACE).open("a", encoding="utf-8") as file:
            file.write(f"Unicorn refuses {refused}. The chunk starts again on the real CPU, ")
            file.write("where only calls to the host are seen.\n")
    return _dump_on("native", profile, seed, order)[0]


def _dump_on(
    engine: EngineName, profile: Profile, seed: int, order: _Order
) -> tuple[DumpRecord, str]:
    """With the instruction that the engine refused, if it did."""
    generator: Generator | None = None
    records: list[tuple[DumpRecord, str]] = []
    is_watched = engine == "unicorn"

    def start_trace(machine: AnyGuest) -> None:
        file = cleanup.enter_context((order.folder / _TRACE).open("a", encoding="utf-8"))
        cleanup.callback(trace_calls(machine, lambda line: file.write(f"{line}\n")))
        printed = logging.StreamHandler(file)
        printed.setFormatter(logging.Formatter("> %(message)s"))
        console.addHandler(printed)
        console.setLevel(logging.DEBUG)
        cleanup.callback(console.setLevel, logging.NOTSET)
        cleanup.callback(console.removeHandler, printed)

    def dump(machine: AnyGuest, fault: GuestFault | None = None) -> None:
        record = DumpRecord(
            **DumpRecord.fields_for(profile, seed),
            x=order.x,
            y=order.y,
            created=datetime.now(UTC),
            chunk_address=generator.chunk_address if generator else None,
            manager_address=generator.manager_address if generator else None,
            heap_address=machine.heap.start,
            code_address=_code_address(machine, fault),
            fault=fault.cause if fault else None,
            report=fault.report if fault else None,
        )
        _write(machine, fault, record, order)
        records.append((record, fault.refused if fault else ""))

    with ExitStack() as cleanup:
        try:
            generator = Generator(
                profile,
                seed,
                engine=engine,
                timeout=order.timeout,
                prepare=start_trace if order.trace and is_watched else None,
                on_fault=dump,
                real_cpu=not is_watched,
            )
            cleanup.enter_context(generator)
            if order.trace and not is_watched:  # not before, or Unicorn would run the boot
                start_trace(generator.machine)
            generator.chunk(order.x, order.y)
            dump(generator.machine)
        except GuestFault:
            if not records:  # it failed while loading, before any of its code ran
                raise
    return records[0]


def _code_address(machine: AnyGuest, fault: GuestFault | None) -> int:
    program = machine.modules[isinstance(machine, Machine)]  # after the C runtime
    code = (r.start for r in machine.regions if r.start in program and is_code(machine, r.start))
    faulting = last_instruction(machine, fault.registers) if fault and fault.registers else None
    return faulting or program.entry or next(code, program.base)


def _write(machine: AnyGuest, fault: GuestFault | None, record: DumpRecord, order: _Order) -> None:
    dump = Minidump(machine, fault, record.model_dump_json(), int(record.created.timestamp()))
    size = dump.size + dump.heap.size * order.raw_heap
    if order.room is not None and size > order.room:
        raise DumpQuotaError(
            f"This dump needs {size:,} bytes, and the quota has {max(order.room, 0):,} left. "
            "Delete a dump, or raise TGEN_DUMP_QUOTA."
        )
    _save(order.folder / _MINIDUMP, dump)
    if order.raw_heap:
        _save(order.folder / _HEAP, contents(machine, dump.heap))


def _save(path: Path, pieces: Iterable[bytes]) -> None:
    with atomic_write(path) as file:
        file.writelines(pieces)
