"""From a profile and a command to a compact dump that has been checked against the game."""

import hashlib
import itertools
import json
import platform
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tgen.capture.games import GAMES, Game
from tgen.capture.run import Run, run_game
from tgen.capture.tracer import CaptureError
from tgen.emulator import EngineRequest, FaultKind, GuestFault
from tgen.emulator.engines.protocol import CpuDependentError
from tgen.emulator.images.dump_files import save_compact
from tgen.errors import InputError, TgenError
from tgen.generator.generator import Generator
from tgen.generator.probes import probe
from tgen.generator.seed_proofs import prove_marker
from tgen.generator.verify.dumps import replay
from tgen.profile.dump_file import (
    CaptureRecord,
    DumpFile,
    dump_path,
    is_used,
    options_in,
    steps_digest,
)
from tgen.profile.extending import Build, read_builds
from tgen.profile.loading import dump_build, dump_folder, profile_of_dump
from tgen.profile.profile import Profile
from tgen.profile.schema.options import OptionValue, choose
from tgen.profile.schema.seeds import DEFAULT_SEED

_SECOND_SEED = 0x9E37_79B9_FF4A_7C15
"""Negative at either width, so that a game which widens its seed is caught."""
_ATTEMPTS = 3

Values = Mapping[str, OptionValue]


def capture(
    source: str,
    command: Sequence[str],
    scratch: Path,
    *,
    seed: int | None = None,
    options: Mapping[str, object] | None = None,
    game: Path | None = None,
    engine: EngineRequest = "auto",
) -> Iterator[str]:
    """Gives a line for each dump: one for each choice of the options in `dump.path`."""
    if sys.platform != "linux" or platform.machine() != "x86_64":
        raise InputError(
            "tgen capture needs x86-64 Linux. Capture there and copy the dump, or on Windows "
            'use Task Manager\'s "Create memory dump file".'
        )
    build = dump_build(read_builds(source, steps_only=True))
    if build and build.has_layout:  # without one, the dump is for `tgen discover`
        build = dump_build(read_builds(source))
    if build is None or build.spec.dump is None:
        raise InputError(f"The profile {source} has no [dump], so there is nothing to capture.")
    spec, given = build.spec, dict(options or {})
    launch = _launcher(source, command, has_marker=build.spec.dump.seed_marker is not None)
    known = (build.spec.dump.seed_marker, build.spec.dump.seed, seed)
    if seed is not None and len({spec.world.normalize_seed(s) for s in known if s is not None}) > 1:
        raise InputError("The profile's [dump] names the seed to run with. Leave out --seed.")
    is_told = not command or any("{seed}" in word for word in command)
    seed = next((each for each in known if each is not None), DEFAULT_SEED if is_told else None)
    folder = dump_folder(build, game)
    job = _Job(source, build, folder, launch, list(command), scratch.resolve(), engine)
    varying = [name for name in options_in(build.spec.dump.path) if name in spec.options]
    for name in options_in(" ".join(command)):
        if name in spec.options and name not in varying and not is_used(spec, name):
            raise InputError(
                f"Only the command uses the option {name}, so one dump would be served for all "
                f"its values. Put {{{name}}} in dump.path."
            )
    choices = {name: spec.options[name].choices for name in varying if name not in given}
    choices = {name: each for name, each in choices.items() if each}
    for chosen in itertools.product(*(each or () for each in choices.values())):
        values = choose(spec.options, given | dict(zip(choices, chosen, strict=True)), spec.name)
        target = dump_path(folder, build.spec.dump.path, values)
        yield job.capture(target, values, None if seed is None else spec.world.normalize_seed(seed))


def _launcher(source: str, command: Sequence[str], *, has_marker: bool) -> Game:
    if not command:
        if source not in GAMES:
            raise InputError("Give the command that starts the game, after --.")
        return GAMES[source]
    if has_marker and not any("{seed}" in word for word in command):
        raise InputError("Put {seed} in the command, so that the seed_marker can be proven.")

    def filled(folder: Path, seed: int, values: Mapping[str, object]) -> list[str]:
        words = list(command)
        for name, value in {**values, "seed": seed}.items():
            words = [word.replace(f"{{{name}}}", str(value)) for word in words]
        return words

    return Game(filled)


@dataclass(frozen=True)
class _Job:
    source: str
    build: Build
    folder: Path
    game: Game
    command: list[str]
    """The user's own, if there is one."""
    scratch: Path
    engine: EngineRequest

    def capture(self, target: Path, values: Values, seed: int | None) -> str:
        if self.build.spec.dump and self.build.spec.dump.folder == "game":
            target.parent.mkdir(parents=True, exist_ok=True)
        before = None
        with suppress(TgenError):
            before = DumpFile.of(target) if target.is_file() else None
        if target.exists() and not (before and before.record.world):
            raise InputError(f"{target} exists, and is not from tgen capture. Move it away first.")
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                run, record = self._checked_run(values, seed)
                break
            except GuestFault as fault:
                if fault.kind != FaultKind.LOCK_HELD or attempt == _ATTEMPTS:
                    raise
        contents = replace(run.dump.contents, capture=record.model_dump())
        save_compact(replace(run.dump, contents=contents), target)
        line = f"{target}: {target.stat().st_size / 1e6:.1f} MB, world {record.world}"
        if before is None or before.world == record.world:
            return line + ", as before" * (before is not None)
        return (
            f"{line}\n  The game's files, its command or its terrain differ from the last capture, "
            f"so this is a new world.\n  The old one was {before.world}, and its store is kept."
        )

    def _checked_run(self, values: Values, seed: int | None) -> tuple[Run, CaptureRecord]:
        spec = self.build.spec
        run, profile = self._run("first", values, seed)
        assert profile.dump and spec.dump
        record = profile.dump.record
        if not self.build.has_layout:  # so there is no terrain to know its world by
            record.world = run.dump.contents.sha256
            return run, record
        own = profile.default_seed if spec.dump.seed_marker is None else spec.dump.seed_marker
        with Generator(profile, own, engine=self.engine) as generator:
            terrain = probe(generator.profile, generator.chunk)
            with suppress(CpuDependentError):
                wanted = run.result_sha256
                if wanted and replay(profile, generator.engine, generator.timeout) != wanted:
                    raise CaptureError(
                        "The call at the breakpoint gives another result in tgen than in the game. "
                        "It may use the time, random bytes or another thread's work. Choose a "
                        "function or a capture.result that does not."
                    )
        if spec.dump.seed_marker is not None:
            other_seed = spec.world.normalize_seed(_SECOND_SEED % (1 << spec.world.seed_bits))
            _, second = self._run("second", values, other_seed)
            assert second.dump
            boot = partial(Generator, engine=self.engine)
            prove_marker(profile, second.dump, other_seed, boot, own=terrain)
        if profile.only_seed is None:  # the Generator has checked a step that sets the seed
            record.proven_steps = steps_digest(spec)
        files = sorted(digest for path, digest in run.files.items() if self.game.matters(path))
        parts: list[object] = [files, self.command[1:], values, seed, terrain]
        parts += [record.block_names] * bool(record.block_names)
        record.world = hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
        return run, record

    def _run(self, name: str, values: Values, seed: int | None) -> tuple[Run, Profile]:
        spec, folder = self.build.spec, self.scratch / name
        shutil.rmtree(folder, ignore_errors=True)
        (home := folder / "home").mkdir(parents=True)
        numbers = {name: spec.options[name].number(value) for name, value in values.items()}
        command = self.game.command(home, seed or 0, values)
        run = run_game(
            spec,
            command,
            numbers,
            folder,
            Path.cwd() if self.command else home,
            is_kept=name == "first",
        )
        record = CaptureRecord(
            seed=seed,
            result_sha256=run.result_sha256,
            seconds=run.seconds,
            block_names=run.block_names,
            facts=self.game.facts(home),
        )
        dump = replace(DumpFile.of(run.dump.path), record=record)
        return run, profile_of_dump(self.source, self.build, self.folder, dump, values)
