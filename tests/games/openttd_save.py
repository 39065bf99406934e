"""OpenTTD's own map: the game makes and saves one, and this reads the file. Nothing is tgen's."""

import io
import re
import struct
import subprocess
from types import SimpleNamespace

import numpy as np

SETTINGS = """\
[misc]
language = english.lng
savegame_format = none
[gui]
threaded_saves = false
[difficulty]
terrain_type = {terrain}
quantity_sea_lakes = {sea}
[game_creation]
landscape = {climate}
map_x = {log_x}
map_y = {log_y}
[game_scripts]
Census =
"""
# A save holds neither names nor populations, so a game script tells those.
INFO = """
class Census extends GSInfo {
    function GetAuthor() { return "tgen"; }
    function GetName() { return "Census"; }
    function GetShortName() { return "CENS"; }
    function GetDescription() { return "Lists the towns"; }
    function GetVersion() { return 1; }
    function GetDate() { return "2026-01-01"; }
    function GetAPIVersion() { return "13"; }
    function CreateInstance() { return "Census"; }
}
RegisterGS(Census());
"""
MAIN = """
class Census extends GSController {
    function Start() {
        foreach (t, _ in GSTownList())
            GSLog.Info("town|" + GSTown.GetLocation(t) + "|" + GSTown.GetPopulation(t) + "|"
                + GSTown.GetHouseCount(t) + "|" + GSTown.GetName(t));
        foreach (k, _ in GSIndustryTypeList())
            GSLog.Info("kind|" + k + "|" + GSIndustryType.GetName(k));
        while (true) this.Sleep(1000);
    }
}
"""
NUMBERS = dict(enumerate("bBhHiIqQH", 1))
TEXT, STRUCT, LIST = 10, 11, 0x10


def play(program, folder, seed, **settings):
    """Arrays are [Y, X], in the game's own coordinates."""
    files = {
        "openttd.cfg": SETTINGS.format(**settings),
        "scripts/game_start.scr": "save new\n",
        "game/census/info.nut": INFO,
        "game/census/main.nut": MAIN,
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    command = [program, "-c", folder / "openttd.cfg", "-x", "-d", "script=4", "-G", str(seed), "-g"]
    command += ["-v", "null:ticks=2", "-s", "null", "-m", "null", "-b", "null"]
    said = subprocess.run(
        command, cwd=folder, env={"HOME": folder}, capture_output=True, text=True, timeout=120
    ).stderr
    chunks = read_save((folder / "save" / "new.sav").read_bytes())
    shape = chunks["MAPS"][0]["dim_y"], chunks["MAPS"][0]["dim_x"]
    arrays = {"type": "MAPT", "height": "MAPH", "m1": "MAPO", "m3": "M3LO", "m5": "MAP5"}
    return SimpleNamespace(
        **{name: np.frombuffer(chunks[tag], "u1").reshape(shape) for name, tag in arrays.items()},
        towns=sorted(each["xy"] for each in chunks["CITY"]),
        industries=sorted((each["location.tile"], each["type"]) for each in chunks["INDY"]),
        census={
            int(tile): (int(people), int(houses), name)
            for tile, people, houses, name in re.findall(r"town\|(\d+)\|(\d+)\|(\d+)\|(.*)", said)
        },
        kinds={int(kind): name for kind, name in re.findall(r"kind\|(\d+)\|(.*)", said)},
    )


def read_save(data):
    """By tag: a plain chunk's bytes, or the rows of a table that the tests use."""
    assert data[:4] == b"OTTN"
    file, chunks = io.BytesIO(data[8:]), {}
    while (tag := file.read(4)) != bytes(4):
        form = file.read(1)[0]
        if form & 15 == 0:
            chunks[tag.decode()] = file.read(form >> 4 << 24 | int.from_bytes(file.read(3)))
            continue
        parts = []
        while size := varint(file):
            parts.append(file.read(size - 1))
        if tag in (b"MAPS", b"CITY", b"INDY"):
            columns = header(io.BytesIO(parts[0]))
            chunks[tag.decode()] = [row(io.BytesIO(each), columns) for each in parts[1:] if each]
    return chunks


def varint(file):
    """The first byte's leading ones count the bytes that follow."""
    first = file.read(1)[0]
    more = 8 - (first ^ 0xFF).bit_length()
    return int.from_bytes(bytes([first & 0x7F >> more]) + file.read(more))


def header(file):
    columns = []
    while kind := file.read(1)[0]:
        columns.append((file.read(varint(file)).decode(), kind))
    return [(name, kind, header(file) if kind & 15 == STRUCT else None) for name, kind in columns]


def row(file, columns):
    def one(kind, inner):
        if kind == STRUCT:
            return row(file, inner)
        code = ">" + ("c" if kind == TEXT else NUMBERS[kind])
        return struct.unpack(code, file.read(struct.calcsize(code)))[0]

    return {
        name: [one(kind & 15, inner) for _ in range(varint(file))]
        if kind & LIST
        else one(kind, inner)
        for name, kind, inner in columns
    }
