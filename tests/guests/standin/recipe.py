"""Two builds of the stand-in, each with the real build's profile at its own addresses."""

import hashlib
import re
from pathlib import Path

PROFILES = Path(__file__).resolve().parents[3] / "binaries" / "cubeworld"

# Each symbol of the stand-in, and its address in the earlier and the later game.
ADDRESSES = {
    "initializers": (0x558414, 0x558408),
    "initializers_end": (0x558548, 0x558548),
    "skipped_1": (0x5566C0, None),
    "skipped_2": (0x5566D0, None),
    "skipped_3": (0x5566E0, None),
    "game_main": (0x549AD0, 0x549C50),
    "main_cut": (0x549E1D, 0x549F9D),
    "generate_zone": (0x5183D0, 0x518630),
    "get_sector_chunk_data": (0x405E30, 0x406290),
    "stream_append_text": (0x4120D0, 0x412710),
    "stream_append_string": (0x4C6970, 0x4C6580),
    "stream_text": (0x4D8B70, 0x4D8F70),
    "assign_string": (0x401A00, 0x401A40),
    "sqlite_table": (0x56A290, 0x56A290),
}


def build(toolchain):
    shared = [
        toolchain.compile("embedded.cpp"),
        toolchain.compile("world.cpp", "-fomit-frame-pointer"),
        *(toolchain.import_library(f"{name}.def") for name in ("msvcp110", "msvcr110")),
        *(
            toolchain.import_library(f"{name}.def", stdcall=True)
            for name in ("kernel32", "user32", "ws2_32")
        ),
    ]
    built = []
    for index, name in enumerate(("earlier", "later")):
        flags = (f"-D{name.upper()}", "-fno-omit-frame-pointer")
        main = toolchain.compile("main.cpp", *flags, name=name)
        # Another order, so that the builds differ in their addresses.
        inputs = [*shared, main] if index else [main, *shared]
        program = toolchain.link(f"{name}.exe", inputs, "/entry:entry", "/opt:noref,noicf")
        built += [program, write_profile(program, index)]
    return built


def write_profile(program, index):
    symbols = program.with_suffix(".map").read_text()
    text = (PROFILES / f"{program.stem}.toml").read_text()
    text = text.replace('"cubeworld/later"', '"later.toml"')
    if program.stem == "earlier":  # the game's builds share SQLite's table, and ours may not
        pointers = re.findall(r"sqlite3_.*\n", (PROFILES / "later.toml").read_text())
        text = text.replace("[replace]\n", "[replace]\n" + "".join(pointers))
    for symbol, addresses in ADDRESSES.items():
        if addresses[index]:
            real = f"0x{addresses[index]:X}"
            assert real in text, f"the {program.stem} profile lacks {symbol} at {real}"
            ours = re.search(rf" _{symbol} +([0-9a-f]+) ", symbols)[1]
            text = text.replace(real, f"0x{int(ours, 16):x}")
    md5 = hashlib.md5(program.read_bytes()).hexdigest()
    profile = program.with_suffix(".toml")
    profile.write_text(re.sub(r'md5 = "\w+"', f'md5 = "{md5}"', text), newline="\n")
    return profile
