"""`tgen verify`'s comparison of the engines, and its advice when they differ."""

from collections.abc import Iterator, Mapping
from typing import Literal

from tgen.emulator import EngineName, FaultKind, GuestFault
from tgen.emulator.engines.table import ENGINES, why_not
from tgen.generator.generator import Generator
from tgen.terrain.chunk import Chunk

Outcome = Literal["ok", "warning", "FAILED", "skipped"]


def compare_engines(generator: Generator, chunk: Chunk) -> Iterator[tuple[Outcome, str]]:
    """Make `chunk`, which is the generator's, on every other engine that runs here."""
    used, chunks = generator.engine, {}
    for name in ENGINES:
        if name == used:
            chunks[name] = chunk
        elif (reason := why_not(name, generator.profile.bits)) is not None:
            yield "skipped", reason
        else:
            try:
                if made := _chunk_on(name, generator, chunk):
                    chunks[name] = made
                else:
                    yield (
                        "skipped",
                        f"{name} leaves this guest to an emulator, as CPUs may differ.",
                    )
            except GuestFault as fault:
                yield _about(name, fault)
    if len(chunks) > 1:
        yield _verdict(chunks, used, is_pinned=generator.profile.engine is not None)


def _chunk_on(engine: EngineName, generator: Generator, chunk: Chunk) -> Chunk | None:
    """None if the guest moved to another engine."""
    profile, used = generator.profile, generator.engine
    if profile.engine is None and "unicorn" in (engine, used):  # Unicorn does its own boots
        with Generator(profile, generator.seed, engine=engine, timeout=generator.timeout) as other:
            made = other.chunk(chunk.x, chunk.y)
            return made if other.engine == engine else None
    try:
        generator.engine = engine
        made = generator.chunk(chunk.x, chunk.y)
        return made if generator.engine == engine else None
    finally:
        generator.engine = used


def _about(engine: EngineName, fault: GuestFault) -> tuple[Outcome, str]:
    if fault.kind == FaultKind.TIMEOUT:
        return "skipped", f"{engine} needs more time. Raise --timeout to compare it."
    if fault.refused:
        return "warning", f"{engine} cannot run this profile: it refuses {fault.refused}."
    return "FAILED", f"on {engine} alone: {fault}"


def _verdict(
    chunks: Mapping[EngineName, Chunk], used: EngineName, *, is_pinned: bool
) -> tuple[Outcome, str]:
    """The first engine is the real CPU, or else the nearest to it."""
    best, truth = next(iter(chunks.items()))
    agreeing = [name for name, chunk in chunks.items() if chunk == truth]
    others = [name for name in chunks if name not in agreeing]
    if not others:
        return "ok", f"the same bytes on {_listed(agreeing)}"
    found = f"chunk ({truth.x}, {truth.y}) on {_listed(others)} is not as on {_listed(agreeing)}."
    # An emulator that agrees runs on every host, and the real CPU does not.
    pin = next((name for name in agreeing if name != "native"), best)
    if is_pinned and used in agreeing:
        return "ok", f"{found} The pin keeps to {used}."
    if is_pinned:
        return "warning", f'{found} For the CPU\'s terrain, in a new world, pin engine = "{pin}".'
    if others == ["unicorn"] and used != "unicorn" and pin != "native":
        return "warning", f"{found} Do not use --engine unicorn; dumps and traces may differ."
    elsewhere = " Other hosts cannot run that." if pin == "native" else ""
    return "FAILED", f'{found} Pin engine = "{pin}" in the profile.{elsewhere}'


def _listed(names: list[EngineName]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
