"""Putting a profile's guest in a machine, with its shims, replacements and patches."""

import itertools
import struct
from collections.abc import Sequence

from tgen import limits
from tgen.emulator import DumpMachine, Machine
from tgen.emulator.guest import AnyGuest
from tgen.emulator.windows.loader import PeModule
from tgen.generator.steps.runner import Runner, following
from tgen.profile.data_files import guest_names
from tgen.profile.expressions.tree import Expression, Number
from tgen.profile.locations import Binaries
from tgen.profile.profile import Profile
from tgen.profile.schema.outline import locations
from tgen.profile.schema.spec import Spec
from tgen.profile.schema.steps import Start
from tgen.profile.shims import Shims


def new_machine(profile: Profile) -> AnyGuest:
    memory, table = profile.spec.memory, profile.spec.dump
    sizes = {"heap_size": memory.heap_mib * limits.MIB, "stack_size": memory.stack_mib * limits.MIB}
    given = {
        key: size
        for key, size in sizes.items()
        if key.replace("size", "mib") in memory.model_fields_set
    }
    if profile.dump and table:
        return DumpMachine(profile.dump.open(), thread=table.thread, **given)
    if "stack_size" not in given and not (binary := profile.read_images()[0]).is_dll:
        # The stack grows down from a fixed end, so its size moves no address.
        sizes["stack_size"] = min(
            max(sizes["stack_size"], binary.stack_reserve), limits.STACK_BYTES
        )
    return Machine(**sizes)


def register_names(machine: AnyGuest) -> dict[str, Number]:
    """A dump's thread's, for expressions. An XMM register gives its low double."""
    if not isinstance(machine, DumpMachine):
        return {}
    doubles = [struct.unpack_from("<d", each)[0] for each in machine.process.xmm]
    xmm = dict(itertools.zip_longest(machine.architecture.xmm, doubles, fillvalue=0.0))
    return machine.process.registers._asdict() | {str(name): value for name, value in xmm.items()}


def load_guest(machine: AnyGuest, profile: Profile, shims: Shims) -> Runner:
    spec = profile.spec
    if profile.dump is None or "cpu" in spec.model_fields_set:
        machine.x87_control = spec.cpu.x87_control
    modules = _load_binaries(machine, profile, shims) if isinstance(machine, Machine) else ()
    binaries = Binaries.of(
        machine, modules, [place for _, place in locations(spec.without_preview)]
    )
    runner = Runner(machine, binaries, register_names(machine) | profile.option_numbers)
    if shims.streams and spec.shims.msvc_streams:
        shims.streams.assign_string = runner.locate(spec.shims.msvc_streams.assign_string)
    for name, places in spec.replace.items():
        with following(f"replace.{name}"):
            for place in places:
                address = (
                    runner.word(place) if isinstance(place, Expression) else runner.locate(place)
                )
                machine.replace(address, shims.by_name[name])
    for number, patch in enumerate(spec.patch, 1):
        with following(f"patch[{number}]"):
            machine.patch(runner.locate(patch.at), patch.code)
    return runner


def _load_binaries(machine: Machine, profile: Profile, shims: Shims) -> Sequence[PeModule]:
    for each in shims.sets:
        machine.keep(each)
    machine.provide(*shims.all)
    for stub in shims.of_windows:
        machine.process.linker.provide(stub, of_windows=True)
    if profile.spec.command_line:
        machine.process.set_arguments(profile.spec.command_line)
    if profile.spec.threads == "at-once":
        machine.run_threads_at_once()
    for file, names in zip(profile.data, guest_names(profile.spec), strict=True):
        for name in names:
            machine.add_file(name, file.read)
    return machine.load_all(*profile.read_images())


def preview_libraries(spec: Spec, binaries: Binaries) -> list[PeModule]:
    """Those that `start` leaves out because the preview alone names them."""
    if not any(isinstance(step, Start) for step in spec.boot):
        return []
    reached = binaries.reached_by(place for _, place in locations(spec))
    return [each for each in reached if each not in binaries.used]
