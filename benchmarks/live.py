"""A live Luanti world under a moving player, against Luanti's own map generator.

The player is the stand-in of tests/games/walker.lua, so no time goes into sending map blocks.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.report import Row, report
from tests.games.walker import ALLOW_HTTP, playing
from tests.server import serve
from tgen.export.games.luanti_live import LiveServer, export_live
from tgen.export.games.volume import GameOptions

SPEED, REACH = 20, 100

# A step's length is the time from one to the next, so it counts waiting for the map's lock.
# Luanti's own generator is asked for what a player would bring: each mapchunk within REACH.
WALK = """
local from, started = walker.at, minetest.get_us_time()
local last, asked = started, {}
walker.walk = {steps = 0, missing = 0, longest = 0}
function walker.each_step()
    local walk, now = walker.walk, minetest.get_us_time()
    local seconds = (now - started) / 1e6
    walk.longest, last = math.max(walk.longest, (now - last) / 1e6), now
    walker.at = vector.add(from, vector.multiply(vector.new(0.8, 0, 0.6), SPEED * seconds))
    walk.steps = walk.steps + 1
    walk.missing = walk.missing + (walker.lacks_land(REACH) and 1 or 0)
    local function chunk(axis, way) return math.floor((walker.at[axis] + way * REACH + 32) / 80) end
    for x = chunk("x", -1), IS_OWN and chunk("x", 1) or -math.huge do
    for y = chunk("y", -1), chunk("y", 1) do for z = chunk("z", -1), chunk("z", 1) do
        local at = vector.new(80 * x, 80 * y, 80 * z)
        if not asked[vector.to_string(at)] then minetest.emerge_area(at, at) end
        asked[vector.to_string(at)] = true
    end end end
    if seconds > SECONDS then walker.each_step, walker.result = nil, walk end
end
"""


def walk(world: Path, start: list[int], seconds: int, is_own: bool) -> dict[str, Any]:
    with playing(world, ALLOW_HTTP) as luanti:
        luanti.stand_at(*start)
        if is_own:
            luanti.emerge([each + way * REACH for way in (-1, 1) for each in start])
        luanti.until(f"not walker.lacks_land({REACH})", 600)
        numbers = f"{SPEED}, {REACH}, {seconds}, {str(is_own).lower()}"
        luanti.run(f"local SPEED, REACH, SECONDS, IS_OWN = {numbers}{WALK}")
        result: dict[str, Any] = luanti.until("walker.result", seconds + 120)
    return result


def rows(folder: Path, seconds: int, post: str | None) -> list[Row]:
    with serve(folder / "server", "--workers", 1) as server:
        asked = {"post": post} if post else {}
        export_live(LiveServer(server.url), asked, folder / "live", GameOptions(), lambda _: None)
        start = json.loads((folder / "live/worldmods/tgen/world.json").read_text())["start"]
        live = walk(folder / "live", start, seconds, is_own=False)
    (folder / "own").mkdir()
    (folder / "own/world.mt").write_bytes((folder / "live/world.mt").read_bytes())
    (folder / "own/map_meta.txt").write_text("mg_name = v7\nseed = 1\n[end_of_params]\n")
    own = walk(folder / "own", start, seconds, is_own=True)
    return [
        Row(
            "Longest server step, against v7's",
            live["longest"] / own["longest"],
            at_most=2,
            detail=f"{1000 * live['longest']:.0f} and {1000 * own['longest']:.0f} ms",
        ),
        Row(
            f"Steps with land missing within {REACH} nodes, at {SPEED} nodes a second",
            100 * live["missing"] / live["steps"],
            "%",
            at_most=1,
            detail=f"{live['missing']:.0f} of {live['steps']:.0f}, from an empty store",
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--post")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        report("Live in Luanti", rows(Path(folder), given.seconds, given.post))


if __name__ == "__main__":
    main()
