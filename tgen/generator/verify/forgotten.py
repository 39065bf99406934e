"""What a profile has left out: settings that no step made, and inputs that change nothing."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tgen.emulator import FaultKind, GuestFault, Module
from tgen.emulator.finding.functions import Functions
from tgen.emulator.finding.references import Use
from tgen.emulator.finding.scanning import Scanner
from tgen.emulator.guest import AnyGuest
from tgen.emulator.memory.pages import MemoryImage
from tgen.emulator.memory.regions import Protection, protection_at
from tgen.errors import InputError
from tgen.generator.generator import Generator
from tgen.generator.verify.engines import Outcome
from tgen.profile.profile import Profile
from tgen.profile.schema.steps import Initializers, Start, Step
from tgen.terrain.areas import Rect
from tgen.terrain.chunk import Chunk

_LARGEST_GLOBAL = 4096
_MOST_SHOWN = 20
_DISTANCES = (1, -1, 7, -31)
"""Several, since neighbours may both be open sea."""


def idle_inputs(generator: Generator, home: Chunk) -> Iterator[str]:
    """It leaves the generator on another seed."""

    def is_as_home(x: int, y: int) -> bool:
        other = generator.chunk(x, y)
        pairs: list[tuple[Any, Any]] = [*zip(other.arrays, home.arrays, strict=True)]
        pairs += [(other.layers[name].values, each.values) for name, each in home.layers.items()]
        return all(np.array_equal(*pair) for pair in pairs)

    world, seed = Rect(*generator.profile.bounds), generator.seed
    for name, (east, south) in {"x": (1, 0), "y": (0, 1)}.items():
        places = [(home.x + east * each, home.y + south * each) for each in _DISTANCES]
        places = [each for each in places if each in world]
        if places and all(is_as_home(*each) for each in places):
            yield f"{name} changes nothing. Use it in a step or in layout.at, or set world.bounds."
    for other in (seed ^ 1, seed ^ 0x5A5A):
        try:
            generator.reseed(other)
            if not is_as_home(home.x, home.y):
                return
        except (InputError, GuestFault):  # a dump of one seed, or a seed that the game refuses
            return
    yield "The seed changes nothing. Pass `seed` to the game's seeding function in a boot step."


class _Coverage:
    def __init__(self) -> None:
        self.blocks: list[range] = []
        self.started = 0
        """How many of the blocks ran in start-up code."""
        self.loaded: MemoryImage = ()

    def watch(self, machine: AnyGuest) -> None:
        self.loaded = machine.memory()
        machine.watch_coverage(self.blocks.append)

    def after(self, step: Step) -> None:
        if isinstance(step, Start | Initializers):
            self.started = len(self.blocks)


def check_globals(
    profile: Profile, seed: int, timeout: float | None
) -> Iterator[tuple[Outcome, str]]:
    coverage = _Coverage()
    try:
        with Generator(
            profile,
            seed,
            engine="unicorn",
            timeout=timeout,
            prepare=coverage.watch,
            after_step=coverage.after,
        ) as generator:
            generator.engine = "unicorn"  # whatever the profile pins
            generator.run_steps(*generator.profile.home)
            names = {image.name for image in profile.read_images()}
            modules = [each for each in generator.machine.modules if each.name in names]
            found = [text for each in modules for text in _unset(generator.machine, each, coverage)]
    except GuestFault as fault:
        if fault.kind != FaultKind.TIMEOUT and not fault.refused:
            raise
        yield "skipped", "this needs Unicorn, which refuses the guest or needs a longer --timeout."
        return
    yield from (("warning", text) for text in found[:_MOST_SHOWN])
    if len(found) > _MOST_SHOWN:
        yield "warning", f"and {len(found) - _MOST_SHOWN:,} more."
    if not found:
        yield "ok", "the steps read none that only a function which never ran would set"


def _unset(machine: AnyGuest, module: Module, coverage: _Coverage) -> Iterator[str]:
    before = Scanner(coverage.loaded, machine.architecture, module)
    functions, ran, worked = Functions(before), *np.zeros((2, module.size), bool)
    for number, block in enumerate(coverage.blocks):
        if block.start in module:
            span = slice(block.start - module.base, block.stop - module.base)
            ran[span] = True
            worked[span] |= number >= coverage.started
    (places, targets), uses = functions.references.operands, functions.references.uses
    offsets, is_write, used = places - module.base, uses == Use.WRITE, np.unique(targets)
    reads = (uses == Use.READ) & worked[offsets]
    entered = functions.holding(np.flatnonzero(ran) + module.base)
    never_ran = is_write & ~np.isin(functions.holding(places), entered)
    # A function that ran and could have set it, as a lazy start does, chose not to.
    unwritten = np.setdiff1d(targets[reads], targets[is_write & ~never_ran])
    for at in np.intersect1d(unwritten, targets[never_ran]).tolist():
        following = used[np.searchsorted(used, at, "right") :][:1]
        was = before.read_up_to(at, int(min(_LARGEST_GLOBAL, *(following - at), module.size)))
        if (
            Protection.WRITE in protection_at(machine.regions, at)
            and machine.read(at, len(was)) == was
        ):
            reader, setters = (
                [
                    _named(module, each)
                    for each in np.unique(
                        functions.holding(places[chosen & (targets == at)])
                    ).tolist()
                ]
                for chosen in (reads, never_ran)
            )
            yield (
                f"{reader[0]} reads the global at {_named(module, at)}, which nothing has set. "
                f"{' or '.join(setters[:4])} would set it, and never ran. If the game calls that "
                "first, add it to the boot."
            )


def _named(module: Module, address: int) -> str:
    shown = f"{address - module.base + module.preferred_base:#x}"
    name = module.names.get(address, "")
    return f"{name[:80]} ({shown})" if name.isprintable() and name else shown
