"""Proving that a profile gives a dump another seed, since a mistake there serves a wrong world."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from tgen.emulator import GuestFault
from tgen.errors import InputError
from tgen.generator.probes import probe, probed_places
from tgen.profile.dump_file import DumpFile, find_dump, steps_digest
from tgen.profile.profile import Profile
from tgen.terrain.areas import Rect
from tgen.terrain.chunk import Chunk

if TYPE_CHECKING:
    from tgen.generator.generator import Generator

Boot = Callable[[Profile, int], "Generator"]

_proven: set[str] = set()
"""The fingerprints of dumps whose way of setting the seed this process has checked."""


def check_marker(profile: Profile, seed: int, boot: Boot) -> None:
    """Replacing it is right only if the game had derived nothing from its seed."""
    table = profile.spec.dump
    if not table or table.seed_marker is None or _is_proven(profile):
        return
    if seed == (own := profile.normalize_seed(table.seed_marker)):
        return
    if not (second := table.second_run):
        raise InputError(
            f"Replacing the seed_marker of {profile.name} has not been proven for these steps, so "
            f"the dump serves seed {own} alone. Run tgen capture again, or give dump.second_run."
        )
    other = find_dump(profile.source, profile.dump_folder, second.path, profile.option_values)
    prove_marker(profile, other, second.seed, boot)
    _proven.add(profile.fingerprint)


def prove_marker(
    profile: Profile, second_run: DumpFile, seed: int, boot: Boot, *, own: str | None = None
) -> None:
    """Raise unless replacing the marker gives the terrain of a run that had `seed` all along.

    `own` is the probe of the marker's own world, if that is known.
    """
    table, dump = profile.spec.dump, profile.dump
    assert table and dump and table.seed_marker is not None

    def terrain(file: DumpFile, marker: int | None, seed: int) -> str:
        seeded = table.model_copy(update={"seed_marker": marker, "seed": None if marker else seed})
        spec = profile.spec.model_copy(update={"dump": seeded})
        trusted = file.record.model_copy(update={"proven_steps": steps_digest(spec), "seed": None})
        trial = replace(profile, spec=spec, binary=replace(file, record=trusted))
        with boot(trial, seed) as generator:
            return probe(generator.profile, generator.chunk)

    replaced = terrain(dump, table.seed_marker, seed)
    if replaced != terrain(second_run, None, seed):
        raise InputError(
            f"Replacing the seed_marker does not give the terrain of the game's own run with seed "
            f"{seed}. The game derives something from its seed before the dump, or varies by "
            "itself. Dump it earlier, or set that with steps."
        )
    if replaced == (own or terrain(dump, table.seed_marker, table.seed_marker)):
        raise InputError("Both runs of the game gave the same terrain. Give it the seed.")


def check_seed_steps(profile: Profile, seed: int, boot: Boot) -> str | None:
    """A step that writes the seed to the wrong place would serve one world under every seed.

    Where faults leave the question open, this gives the reason to refuse chunks, so that a guest
    which always faults still reports its own fault.
    """
    dump, table = profile.dump, profile.spec.dump
    if not (dump and table) or profile.only_seed is not None or table.seed_marker is not None:
        return None
    if _is_proven(profile):
        return None
    trusted = dump.record.model_copy(update={"proven_steps": steps_digest(profile.spec)})
    faults: dict[int, str] = {}

    def chunk(trial: "Generator", place: tuple[int, int], seed: int) -> Chunk | None:
        try:
            trial.reseed(seed)
            return trial.chunk(
                *(place if place in Rect(*trial.profile.bounds) else trial.profile.home)
            )
        except GuestFault as fault:
            faults[seed] = fault.kind
            return None

    try:
        trial = boot(replace(profile, binary=replace(dump, record=trusted)), seed)
    except GuestFault as fault:
        faults[seed] = fault.kind
    else:
        with trial:
            for place in dict.fromkeys([trial.profile.home, *probed_places(trial.profile)]):
                others = map(partial(chunk, trial, place), (seed ^ 1, seed ^ 1 << 9))
                own = chunk(trial, place, seed)
                if own and any(other and other != own for other in others):
                    _proven.add(profile.fingerprint)
                    return None
    remedy = "Correct the step that uses `seed`, or remove it to serve the dump's own world."
    if not faults:
        raise InputError(
            f"Other seeds give the same chunks, so {profile.name} does not set the seed. {remedy}"
        )
    listed = ", ".join(f"{kind} with seed {seed}" for seed, kind in faults.items())
    return f"No seed was seen to change the terrain of {profile.name}, which met {listed}. {remedy}"


def _is_proven(profile: Profile) -> bool:
    recorded = profile.dump and profile.dump.record.proven_steps
    return profile.fingerprint in _proven or recorded == steps_digest(profile.spec)
