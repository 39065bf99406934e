"""Putting a profile's binaries in a machine, with their shims, replacements and patches."""

from collections.abc import Sequence

from tgen import limits
from tgen.emulator import Image, Machine
from tgen.emulator.windows.loader import PeModule
from tgen.generator.steps.runner import Runner, following
from tgen.profile.data_files import guest_names
from tgen.profile.expressions.tree import Expression
from tgen.profile.locations import Binaries
from tgen.profile.profile import Profile
from tgen.profile.schema.outline import locations
from tgen.profile.schema.spec import Memory, Spec
from tgen.profile.schema.steps import Start
from tgen.profile.shims import Shims


def new_machine(memory: Memory, binary: Image) -> Machine:
    stack = memory.stack_mib * limits.MIB
    if "stack_mib" not in memory.model_fields_set and not binary.is_dll:
        # The stack grows down from a fixed end, so its size moves no address.
        stack = min(max(stack, binary.stack_reserve), limits.STACK_BYTES)
    return Machine(heap_size=memory.heap_mib * limits.MIB, stack_size=stack)


def load_binaries(
    machine: Machine, profile: Profile, images: Sequence[Image], shims: Shims
) -> Binaries:
    spec = profile.spec
    for each in shims.sets:
        machine.keep(each)
    machine.provide(*shims.all)
    machine.x87_control = spec.cpu.x87_control
    if spec.threads == "at-once":
        machine.run_threads_at_once()
    for file, names in zip(profile.data, guest_names(spec), strict=True):
        for name in names:
            machine.add_file(name, file.read)
    named = [place for _, place in locations(spec.without_preview)]
    binaries = Binaries(machine.load_all(*images), named)
    if shims.streams and spec.shims.msvc_streams:
        shims.streams.assign_string = binaries.locate(spec.shims.msvc_streams.assign_string)
    runner = Runner(machine, binaries, {})
    for name, places in spec.replace.items():
        with following(f"replace.{name}"):
            for place in places:
                address = (
                    runner.word(place) if isinstance(place, Expression) else binaries.locate(place)
                )
                machine.replace(address, shims.by_name[name])
    for number, patch in enumerate(spec.patch, 1):
        with following(f"patch[{number}]"):
            machine.patch(binaries.locate(patch.at), patch.code)
    return binaries


def preview_libraries(spec: Spec, binaries: Binaries) -> list[PeModule]:
    """Those that `start` leaves out because the preview alone names them."""
    if not any(isinstance(step, Start) for step in spec.boot):
        return []
    reached = binaries.reached_by(place for _, place in locations(spec))
    return [each for each in reached if each not in binaries.used]
