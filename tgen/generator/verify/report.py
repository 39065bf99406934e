"""Checking a profile on the user's machine, in a report that is safe to paste in public."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tgen.emulator import EngineRequest, GuestFault
from tgen.emulator.cpu.architecture import IP
from tgen.errors import TgenError
from tgen.generator.generator import Generator
from tgen.generator.verify.dumps import check_dump
from tgen.generator.verify.engines import Outcome, compare_engines
from tgen.generator.verify.forgotten import check_globals, idle_inputs
from tgen.generator.verify.preview_bounds import check_bounds
from tgen.profile.checks.meaning import unrun_start_up
from tgen.profile.extending import builtin_profiles
from tgen.profile.hashed_files import game_folder
from tgen.profile.loading import load_profile
from tgen.profile.profile import Profile
from tgen.profile.schema.spec import KnownAnswer
from tgen.terrain.areas import Rect
from tgen.terrain.chunk import Chunk
from tgen.terrain.level import Level
from tgen.terrain.rings import Coordinates

# From the root of an absolute path to its last separator.
_FOLDERS = re.compile(r"(?<![\w./>])(?:[A-Za-z]:)?[/\\](?=[^\s/])[^:\n]*[/\\]")


@dataclass(frozen=True)
class Finding:
    check: str
    outcome: Outcome
    detail: str

    def __str__(self) -> str:
        return f"{self.outcome:8} {self.check:13} " + self.detail.replace("\n", "\n" + " " * 23)


def verify(
    source: str,
    *,
    seed: int | None,
    game: str | os.PathLike[str] | None = None,
    engine: EngineRequest = "auto",
    timeout: float | None = None,
    options: Mapping[str, object] | None = None,
) -> Iterator[Finding]:
    """Run each check in turn. A fault or an error ends them, since later ones build on it."""
    folder = game_folder(game).absolute()
    if source not in builtin_profiles() and os.path.dirname(source):
        source = os.path.abspath(os.path.expanduser(source))
    run = _Run(0, engine, timeout)
    try:
        yield from run.checks(load_profile(source, folder), options or {}, seed)
    except TgenError as error:
        detail = str(error)
        if isinstance(error, GuestFault) and error.registers:
            detail += f" (at {error.registers[IP]:#x})"
        if folder.name:
            detail = detail.replace(f"{folder}{os.sep}", "").replace(str(folder), "the game folder")
        yield Finding(run.check, "FAILED", _FOLDERS.sub("", detail))


@dataclass
class _Run:
    seed: int
    engine: EngineRequest
    timeout: float | None
    check: str = "files"
    """The one under way, which an error is reported against."""

    def found(self, outcome: Outcome, detail: str) -> Finding:
        return Finding(self.check, outcome, detail)

    def boot(self, profile: Profile, seed: int) -> Generator:
        return Generator(profile, seed, engine=self.engine, timeout=self.timeout)

    def checks(
        self, plain: Profile, options: Mapping[str, object], seed: int | None
    ) -> Iterator[Finding]:
        self.check = "profile"
        profile = plain.with_options(options)
        self.seed = profile.default_seed if seed is None else profile.normalize_seed(seed)
        self.check = "files"
        yield Finding("profile", "ok", f"{profile.name}, fingerprint {profile.fingerprint[:16]}")
        for file in profile.files:
            about = f"world {profile.dump.world}" if profile.dump else f"MD5 {file.md5}"
            yield self.found("ok", f"{file.path.name}, {about}")
        yield from (self.found("warning", warning) for warning in profile.warnings)
        unstarted = unrun_start_up(profile.spec, profile.read_images())
        yield from (self.found("warning", warning) for warning in unstarted)

        self.check = "boot"
        with self.boot(profile, self.seed) as first:
            profile = first.profile
            why = f" ({profile.engine_for(self.engine).reason})" if profile.engine else ""
            yield self.found("ok", f"seed {self.seed}, engine {first.engine}{why}")
            from_boot = first.warnings
            yield from (self.found("warning", warning) for warning in from_boot)
            self.check = "generate"
            chunks = {place: first.chunk(*place) for place in _places(profile)}
            yield self.found("ok", "; ".join(map(_summary, chunks.values())))
            later = (text for text in first.warnings if text not in from_boot)
            yield from (self.found("warning", text) for text in later)
            if profile.preview and profile.preview.bounds:
                self.check = "bounds"
                for made in chunks.values():
                    check_bounds(first, made)
                yield self.found("ok", "those chunks keep the preview's bounds")

        self.check = "order"
        with self.boot(profile, self.seed) as second:
            differing = [at for at in reversed(chunks) if second.chunk(*at) != chunks[at]]
            yield self.compared(differing, "in reverse order after a new boot")
            self.check = "engines"
            for outcome, detail in compare_engines(second, chunks[profile.home]):
                yield self.found(outcome, _FOLDERS.sub("", detail))
            if profile.dump:
                self.check = "dump"
                yield from (self.found(*each) for each in check_dump(second))

            self.check = "inputs"
            yield from (
                self.found("warning", text) for text in idle_inputs(second, chunks[profile.home])
            )
        if not profile.dump:  # which holds all that the game had set
            self.check = "globals"
            yield from (
                self.found(*each) for each in check_globals(profile, self.seed, self.timeout)
            )

        self.check = "known answer"
        for answer in profile.spec.known_answer:
            chunk = chunks.get((answer.x, answer.y))
            theirs = plain.with_options(answer.options)
            if chunk is None or (theirs, plain.normalize_seed(answer.seed)) != (profile, self.seed):
                with self.boot(theirs, answer.seed) as generator:
                    chunk = generator.chunk(answer.x, answer.y)
            yield self.compare_answer(answer, chunk)
        if not profile.spec.known_answer:
            key = "tiles_sha256" if profile.level else "blocks_sha256"
            digest = KnownAnswer.facts_of(chunks[profile.home])[key]
            yield self.found("skipped", f"none given; {profile.home} has {key} {digest}")

    def compared(self, differing: Sequence[Coordinates], how: str) -> Finding:
        if differing:
            return self.found("FAILED", f"chunk {differing[0]} differs {how}.")
        return self.found("ok", f"the same bytes {how}")

    def compare_answer(self, answer: KnownAnswer, chunk: Chunk) -> Finding:
        facts = KnownAnswer.facts_of(chunk)
        wrong = [
            f"\n{key} is {facts[key]}, expected {wanted}"
            for key, wanted in answer.facts.items()
            if facts[key] != wanted
        ]
        outcome: Outcome = "ok" if not wrong else "warning" if answer.warn else "FAILED"
        options = "".join(f", {name}={value}" for name, value in answer.options.items())
        title = f"seed {answer.seed}{options}, chunk ({answer.x}, {answer.y})"
        return self.found(outcome, title + "".join(wrong))


def _places(profile: Profile) -> list[Coordinates]:
    """Home and two of its neighbours, as far as the world has them."""
    x, y = profile.home
    near = [(x, y), (x + 1, y), (x, y + 1), (x - 1, y), (x, y - 1)]
    return [place for place in near if place in Rect(*profile.bounds)][:3]


def _summary(chunk: Chunk) -> str:
    if isinstance(chunk, Level):
        return f"{chunk.columns} × {chunk.rows} tiles, {len(chunk.entities)} entities"
    return f"({chunk.x}, {chunk.y}) z {chunk.height.min()}..{chunk.height.max()}"
