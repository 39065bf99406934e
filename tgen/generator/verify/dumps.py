"""Checking a dump against the game itself: its own result, and a second run with another seed."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress

from tgen import limits
from tgen.emulator import EngineName, GuestFault
from tgen.emulator.cpu.architecture import AX, IP, SP
from tgen.emulator.cpu.conventions import Frame
from tgen.emulator.dump_machine import DumpMachine
from tgen.emulator.engines.protocol import CpuDependentError
from tgen.errors import InputError
from tgen.generator.generator import Generator
from tgen.generator.layouts.arrays import read_array
from tgen.generator.loading import register_names
from tgen.generator.steps.runner import Runner, following
from tgen.generator.verify.engines import Outcome
from tgen.profile.locations import Binaries
from tgen.profile.profile import Profile
from tgen.profile.schema.spec import Spec
from tgen.profile.schema.steps import Call, Value
from tgen.profile.shapes import axes_of
from tgen.terrain.layers import NUMBER_TYPES

_STACK_ARGUMENTS = 256


def own_result(spec: Spec, runner: Runner, returned: int) -> str | None:
    """A digest of what the call at the breakpoint made, once it has returned.

    That is `capture.result`; or else the layout's array, if the call's result leads to it.
    """
    runner.names["result"] = returned
    if wanted := spec.capture.result:
        with following("capture.result"):
            address, size = runner.word(wanted.at), runner.word(wanted.size)
            if not 0 < size <= limits.DECOMPRESSED_BYTES:
                raise InputError(f"bytes is {size:,}. Give 1 to {limits.DECOMPRESSED_BYTES:,}.")
            return hashlib.sha256(runner.machine.read(address, size)).hexdigest()
    calls = [step for step in spec.generate if isinstance(step, Call)]
    if spec.capture.at is None and len(calls) == 1 and (arrays := [*spec.layout.arrays()]):
        runner.names[calls[0].save or "result"] = returned
        with suppress(KeyError, GuestFault), following("layout"):
            runner.run("boot", [step for step in spec.boot if isinstance(step, Value)])
            array = arrays[0]
            axes, dtype = axes_of(array, runner.signed_word), NUMBER_TYPES[array.type]
            data = read_array(runner.machine, None, runner.word(array.at), dtype, axes)
            return hashlib.sha256(data.tobytes()).hexdigest()
    return None


def replay(profile: Profile, engine: EngineName, timeout: float) -> str | None:
    """`own_result` of the call at the breakpoint, made again with its own arguments."""
    assert profile.dump
    with DumpMachine(profile.dump.open()) as machine, machine.time_limit(timeout):
        runner = Runner(machine, Binaries.of(machine), register_names(machine))
        runner.names |= profile.option_numbers
        at, cpu, xmm = machine.process.registers, machine.architecture, machine.process.xmm
        general = {name: at[n] for n, name in enumerate(cpu.general) if n != SP}
        stack = machine.read(at[SP] + cpu.pointer_size, _STACK_ARGUMENTS)
        machine.prefer(engine)
        machine.call_with(at[IP], Frame(general, stack, None, dict(enumerate(xmm))), "void")
        return own_result(profile.spec, runner, machine.registers[AX])


def check_dump(generator: Generator) -> Iterator[tuple[Outcome, str]]:
    profile = generator.profile
    assert profile.dump
    if recorded := profile.dump.record.result_sha256:
        with suppress(CpuDependentError):
            if replay(profile, generator.engine, generator.timeout) == recorded:
                yield "ok", "the call at the breakpoint gives the game's own result"
            else:
                yield "FAILED", "the call at the breakpoint gives another result than the game did."
    else:
        yield "skipped", "the dump has no result of the game's own. `tgen capture` records one."
    if profile.only_seed is not None:
        yield "ok", f"it serves seed {profile.only_seed} alone, since no step uses `seed`"
