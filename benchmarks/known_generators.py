"""Stripped programs, and the functions that make their terrain or levels.

Each answer comes from the program's source or symbols. The ranking was tuned on `TUNED` alone.
"""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tests import outside
from tgen.discovery.program import Program


class Known(NamedTuple):
    name: str
    path: Callable[[], Path]
    generators: Callable[[Program], Iterable[int]]


def with_text(*parts: str) -> Callable[[Program], Iterable[int]]:
    return lambda program: (
        function
        for function, texts in program.texts.items()
        if any(part in text for text in texts for part in parts)
    )


def make_chunk(program: Program) -> Iterable[int]:
    """Slot 3 of each map generator, but for the one that makes no land."""
    kinds = ("V5", "V6", "V7", "Flat", "Fractal", "Valleys", "Carpathian")
    slots = {(f"Mapgen{kind}", 3) for kind in kinds}
    return (function for function, held in program.methods.items() if slots & {*held})


def exported(*names: str) -> Callable[[Program], Iterable[int]]:
    symbols = [f"_Z{len(name)}{name}" for name in names]
    return lambda program: (
        at for at, name in program.module.names.items() if name.startswith(tuple(symbols))
    )


def debian(package: str, path: str) -> Callable[[], Path]:
    return partial(outside.debian_program, package, path)


TUNED = [
    Known("Luanti", debian("minetest-server", "usr/lib/minetest/minetestserver"), make_chunk),
    Known(
        "NetHack",
        debian("nethack-console", "usr/lib/games/nethack/nethack-console"),
        with_text("trying to make a vault"),
    ),
    # platec_api_create and platec_api_step, with the constructor and the update that they call.
    Known("platec", outside.platec, lambda _: [0x1000B2E0, 0x1000B160, 0x10005400, 0x10004E50]),
    Known("libtcod", outside.libtcod, lambda _: [0x10069C40]),  # TCOD_heightmap_add_fbm
]
HELD_OUT = [
    Known(
        "OpenTTD",
        debian("openttd", "usr/games/openttd"),
        exported("GenerateWorld", "GenerateLandscape", "GenerateTerrainPerlin"),
    ),
    Known(
        "Freeciv",
        debian("freeciv-server", "usr/games/freeciv-server"),
        with_text("map_fractal_generate"),
    ),
    Known(
        "Crawl",
        debian("crawl", "usr/games/crawl"),
        with_text("Unable to generate level for"),
    ),
    Known("FastNoiseLite", outside.fastnoiselite, lambda _: [0x10001050]),  # GetNoise
]
