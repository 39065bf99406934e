"""The functions that make random numbers or noise, known by their constants or by their shape."""

import struct
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from tgen.discovery.program import Program
from tgen.emulator.engines.decoding import decode
from tgen.emulator.finding.references import Links


class Source(NamedTuple):
    name: str
    is_noise: bool


def _words(*numbers: int) -> list[bytes]:
    return [each.to_bytes(8 if each >> 32 else 4, "little") for each in numbers]


def _reals(*numbers: float) -> list[bytes]:
    """Sources round them differently, so the lowest bytes of a double are left out."""
    return [part for n in numbers for part in (struct.pack("<f", n), struct.pack("<d", n)[3:])]


_PERMUTATION = (151, 160, 137, 91, 90, 15)
_RANDOM = {
    "a linear congruential generator": _words(
        214013, 1103515245, 1664525, 22695477, 134775813, 0x5DEECE66D, 0xDEECE66D, 48271
    ),
    "PCG or Knuth's generator": _words(6364136223846793005, 0x4C957F2D),
    "the Mersenne Twister": _words(0x9908B0DF, 0x9D2C5680, 1812433253, 0xB5026F5AA96619E9),
    "SplitMix or xorshift*": _words(0xBF58476D1CE4E5B9, 0x1CE4E5B9, 0x2545F4914F6CDD1D),
    "WELL": _words(0xDA442D24),
}
_NOISE = {
    "integer lattice noise": _words(789221, 1376312589, 19990303, 60493),
    "FastNoise": _words(501125321, 1136930381, 1720413743),
    "simplex noise": _reals(
        (3**0.5 - 1) / 2, (3 - 3**0.5) / 6, -(3 - 3**0.5) / 6, (5**0.5 - 1) / 4, (5 - 5**0.5) / 20
    ),
    "Perlin's permutation": [struct.pack(f"<6{code}", *_PERMUTATION) for code in "BHI"],
}
_IMPORTS = {"rand", "rand_r", "random", "random_r", "drand48", "lrand48", "mrand48", "erand48"}
_HARMLESS = {"__stack_chk_fail"}
_SMALL = 400
"""Bytes of code. A generator or a wrapper is no larger, and a larger function only uses one."""
_POPULAR = 8
_WRAPPER_DEPTH = 3


def sources(program: Program) -> dict[int, Source]:
    """With the small functions that wrap them."""
    found = {
        at: Source(f"{min(names & _IMPORTS)}()", False)
        for at, names in program.imports.items()
        if names & _IMPORTS
    }
    found |= {at: Source("what looks like a random generator", False) for at in _by_shape(program)}
    for table, is_noise in ((_RANDOM, False), (_NOISE, True)):
        for name, patterns in table.items():
            found |= dict.fromkeys(_holders(program, patterns), Source(name, is_noise))
    for _ in range(_WRAPPER_DEPTH):
        for function, source in [*found.items()]:
            for caller in program.callers[function]:
                if is_small(program, caller) and not program.texts[caller]:
                    found.setdefault(caller, source)
    return found


def is_small(program: Program, function: int) -> bool:
    return len(program.spans[function][0]) <= _SMALL


def _holders(program: Program, patterns: list[bytes]) -> set[int]:
    """Those with it in an instruction, or that refer to it in the data."""
    places = defaultdict[bool, list[int]](list)
    for pattern in patterns:
        for at in program.scanner.places_of(pattern):
            places[program.scanner.is_code(at)].append(at - 3 * (len(pattern) == 5))
    sources, targets = program.references.operands
    users = np.r_[sources[np.isin(targets, places[False])], places[True]].astype(np.int64)
    return {*program.by_function(Links(users, users))}


def _by_shape(program: Program) -> list[int]:
    """Small and much called, and at most two calls away from mixing bits into a stored state."""

    def is_plain(function: int) -> bool:
        return len(program.called[function]) <= 2 and not program.imports[function] - _HARMLESS

    def leads_to_mixing(function: int, depth: int) -> bool:
        if not is_plain(function) or len(program.spans[function][0]) > 3 * _SMALL:
            return False
        deeper = (leads_to_mixing(each, depth - 1) for each in program.called[function] if depth)
        return _mixes(program, function) or any(deeper)

    popular = (f for f in program.spans if len(program.callers[f]) >= _POPULAR)
    return [each for each in popular if is_small(program, each) and leads_to_mixing(each, 2)]


def _mixes(program: Program, function: int) -> bool:
    span, bits = program.spans[function][0], program.scanner.architecture.bits
    code = decode(program.scanner.read(span.start, len(span)), span.start, bits=bits)
    xors = sum(m == "xor" and len({*operands.split(", ")}) > 1 for *_, m, operands in code)
    shifts = [m for *_, m, _ in code if m in ("rol", "ror", "rorx", "shl", "shr")]
    stores = any(m == "mov" and "], " in operands for *_, m, operands in code)
    rotates = any(each.startswith("ro") for each in shifts)
    return stores and (min(xors, len(shifts)) >= 3 or (xors > 0 and rotates))
