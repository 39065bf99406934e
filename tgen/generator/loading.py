"""Putting a profile's binary in a machine, with its shims, replacements and patches."""

from tgen.emulator import Machine, Module
from tgen.generator.expressions import Expression
from tgen.generator.profile import Profile
from tgen.generator.shims import Shims
from tgen.generator.steps import Runner, following, locate


def load_binary(machine: Machine, profile: Profile, shims: Shims) -> Module:
    spec = profile.spec
    for each in shims.sets:
        machine.keep(each)
    machine.provide(*shims.all)
    module = machine.load(profile.binary.read(), name=profile.binary.path.name)
    if shims.streams and spec.shims.msvc_streams:
        shims.streams.assign_string = locate(module, spec.shims.msvc_streams.assign_string)
    runner = Runner(machine, module, {})
    for name, places in spec.replace.items():
        with following(f"replace.{name}"):
            for place in places:
                address = (
                    runner.word(place) if isinstance(place, Expression) else locate(module, place)
                )
                machine.replace(address, shims.by_name[name])
    for number, patch in enumerate(spec.patch, 1):
        with following(f"patch[{number}]"):
            machine.patch(locate(module, patch.at), patch.code)
    return module
