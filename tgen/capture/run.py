"""One run of a game: to the profile's location, a dump there, and on to that call's result."""

import hashlib
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tgen import limits
from tgen.capture.live import dump_process, entry_point, thread_state
from tgen.capture.tracer import CaptureError, EndedError, Tracer
from tgen.emulator import DumpMachine, GuestFault
from tgen.emulator.cpu.architecture import AX, SP
from tgen.emulator.faults import printable
from tgen.emulator.images.dump import Dump
from tgen.errors import InputError
from tgen.generator.loading import register_names
from tgen.generator.steps.runner import Runner, following
from tgen.generator.verify.dumps import own_result
from tgen.profile.expressions.tree import Expression, Number
from tgen.profile.locations import Binaries
from tgen.profile.reading import ProfileError
from tgen.profile.schema.layout_tables import NAME_LENGTH
from tgen.profile.schema.outline import calls
from tgen.profile.schema.spec import Spec

# glibc then chooses routines that every engine and every x86 can run, and binds them at once.
_ENVIRONMENT = {
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX,-AVX2,-AVX512F,-AVX512VL,-AVX512BW,-FMA,-FMA4,-RTM,"
    "-SSE4_2,-XSAVE,-XSAVEC,-AVX_Fast_Unaligned_Load",
    "LD_BIND_NOW": "1",
    "LANG": "C.UTF-8",
    "PATH": "/usr/local/bin:/usr/bin:/bin:/usr/local/games:/usr/games",
}
_LAUNCHERS = ("sh", "dash", "bash", "env", "nice", "busybox")
_NOT_THE_GAMES = ("/proc/", "/sys/", "/dev/", "/run/", "/etc/ld.so.cache")
_LINES_SHOWN = 6


class Run(NamedTuple):
    dump: Dump
    files: dict[str, str]
    """The SHA-256 of each file that the game loaded or read, by its path."""
    block_names: dict[int, str]
    result_sha256: str | None = None
    seconds: float = 0.0


def run_game(
    spec: Spec,
    command: Sequence[str],
    options: Mapping[str, Number],
    folder: Path,
    cwd: Path,
    *,
    is_kept: bool,
) -> Run:
    """`folder` is empty but for the game's own home. The dump is left there.

    A run that is not kept notes no files and no result, which is quicker.
    """
    search = os.pathsep.join([os.environ.get("PATH", ""), _ENVIRONMENT["PATH"]])
    command = [shutil.which(command[0], path=search) or command[0], *command[1:]]
    environment, started = _ENVIRONMENT | {"HOME": str(folder / "home")}, time.time()
    table = spec.capture
    environment |= {"TERM": "vt100"} if table.terminal else {}
    with (
        (folder / "log").open("w+b") as log,
        Tracer(command, environment, cwd, log, table.timeout, terminal=table.terminal) as tracer,
    ):
        try:
            entry, thread = _run_to_location(spec, tracer, options, folder, notes_files=is_kept)
        except EndedError as ending:
            log.seek(max(log.tell() - 4096, 0))
            lines = log.read().decode(errors="replace").splitlines()[-_LINES_SHOWN:]
            raise CaptureError(
                f"The game {ending}, and had not reached {_location(spec)}. Give a command that "
                "makes it generate, in its own process and not in a child. capture.timeout is "
                "the limit in seconds." + "".join(f"\n  {printable(line)}" for line in lines)
            ) from None
        dump = dump_process(tracer, thread, folder / "dump", spec.capture.open_files)
        run = Run(dump, _hashes(tracer, folder, started), _block_names(spec, dump, options))
        if not is_kept or (spec.capture.at is not None and not spec.capture.result):
            return run
        try:
            return _finish_call(spec, tracer, run, entry, options)
        except EndedError as ending:
            raise CaptureError(f"The game {ending} before its call had returned.") from None


def _location(spec: Spec) -> int | str | Expression:
    """`capture.at`, or the first function of the steps that no run is needed to find."""
    if spec.capture.at is not None:
        return spec.capture.at
    for key, step, is_saved in sorted(calls(spec), key=lambda each: each[0].startswith("boot")):
        nodes = step.callee.walk() if isinstance(step.callee, Expression) else ()
        is_fixed = not any(each.name or each.kind in ("instance", "call") for each in nodes)
        if is_fixed and not is_saved and not key.startswith("preview"):
            return step.callee
    raise ProfileError("capture.at: this is missing. Give the function at which to stop the game.")


def _run_to_location(
    spec: Spec, tracer: Tracer, options: Mapping[str, Number], folder: Path, *, notes_files: bool
) -> tuple[int, int]:
    """Gives the program's entry point and the thread. A launcher may become another program."""
    while True:
        if Path(os.readlink(f"/proc/{tracer.process}/exe")).name in _LAUNCHERS:
            tracer.run_to(None)
        elif tracer.run_to(entry := entry_point(tracer)):  # by when its libraries are loaded
            with DumpMachine(dump_process(tracer, tracer.process, folder / "start")) as machine:
                runner, at = Runner(machine, Binaries.of(machine), dict(options)), _location(spec)
                try:
                    with following("capture.at"):
                        address = (
                            runner.word(at) if isinstance(at, Expression) else runner.locate(at)
                        )
                        machine.read(address, 1)
                except GuestFault as fault:
                    raise InputError(fault.cause.removeprefix("Bad result: ")) from None
            if thread := tracer.run_to(address, notes_files=notes_files):
                return entry, thread


def _finish_call(
    spec: Spec, tracer: Tracer, run: Run, entry: int, options: Mapping[str, Number]
) -> Run:
    """The call returns to the entry point, where no other thread can come."""
    with DumpMachine(run.dump) as machine:
        names = register_names(machine) | dict(options)
        tracer.write(machine.process.registers[SP], machine.architecture.pack_pointer(entry))
    started = time.perf_counter()
    thread = tracer.run_to(entry, notes_files=False)
    seconds = time.perf_counter() - started
    if thread is None:
        raise EndedError("became another program")
    returned = thread_state(tracer, thread).registers[AX]
    with DumpMachine(dump_process(tracer, thread, run.dump.path.with_name("after"))) as machine:
        result = own_result(spec, Runner(machine, Binaries.of(machine), names), returned)
    return run._replace(result_sha256=result, seconds=seconds)


def _block_names(spec: Spec, dump: Dump, options: Mapping[str, Number]) -> dict[int, str]:
    """An id whose name is null or empty is not in use."""
    if not (table := spec.capture.block_names):
        return {}
    names = {}
    with DumpMachine(dump) as machine, following("capture.block_names"):
        runner = Runner(machine, Binaries.of(machine), register_names(machine) | dict(options))
        if not 0 < (count := runner.word(table.count)) <= limits.NAMED_BLOCKS:
            raise InputError(f"count is {count:,}. Give 1 to {limits.NAMED_BLOCKS:,}.")
        for number in range(count):
            runner.names["i"] = number
            if (at := runner.word(table.at)) and (
                name := machine.read_string(at, limit=NAME_LENGTH)
            ):
                names[number] = printable(name.decode(errors="replace"))[:NAME_LENGTH]
    return names


def _hashes(tracer: Tracer, folder: Path, started: float) -> dict[str, str]:
    """Without what this run has made, which the rest decides."""
    found = {}
    for path in sorted({*tracer.files_read, os.readlink(f"/proc/{tracer.process}/exe")}):
        is_own = path.startswith((f"{folder}/", *_NOT_THE_GAMES)) or not os.path.isfile(path)
        if not is_own and os.path.getmtime(path) < started:
            with open(path, "rb") as file:
                found[path] = hashlib.file_digest(file, "sha256").hexdigest()
    return found
