"""`tgen discover` on real stripped programs, and on the built-in profiles without their layouts."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.known_generators import HELD_OUT, TUNED, Known
from benchmarks.report import Row, report
from tests import outside
from tgen.discovery.files import load
from tgen.discovery.layouts import propose
from tgen.discovery.program import Program
from tgen.discovery.ranking import Ranking

# Each profile's own array, and its strides from the least up.
LAYOUTS = {
    "cubiomes": ("f32 at heights", [1, 64]),
    "fastnoiselite": ("f32 at heights", [1, 256]),
    "libtcod": ("f32 at ptr[map + 0x8]", [1, 256]),
    "platec": ("f32 at heights", [1, 128]),
    "luanti": ("u16 at nodes", [2, 2 * 112, 2 * 112 * 112]),
    "openttd": ("u8 at tiles + 1", [8, 8 * 256]),
}
TGEN = [sys.executable, "-m", "tgen"]


def rank(known: Known) -> int:
    program = Program(load(known.path()))
    ranking, wanted = Ranking(program, symbols=False), [*known.generators(program)]
    best = max(ranking.scores[program.starts.searchsorted(wanted)])
    return int((ranking.scores >= best).sum())


def has_right_layout(name: str, folder: str) -> bool:
    if hasattr(outside, name):
        folder = str(getattr(outside, name)().parent)
    else:
        option = ["--option", "mapgen=v7"] * (name == "luanti")
        subprocess.run([*TGEN, "capture", "--profile", name, "--game", folder, *option], check=True)
    first, (array, strides) = next(propose(name, 1, game=folder)), LAYOUTS[name]
    return first.title.endswith(array) and sorted(first.strides) == strides


def cost(path: Path) -> list[Row]:
    process = subprocess.Popen([*TGEN, "discover", path], stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    what = f"{path.name}, {path.stat().st_size / 1e6:.0f} MB"
    return [
        Row(f"CPU time for {what}", used.ru_utime + used.ru_stime, " s", at_most=30),
        Row("Its peak memory", used.ru_maxrss / 1024, " MiB", at_most=1024),
    ]


def main() -> None:
    rows = cost(max((each.path() for each in HELD_OUT), key=lambda path: path.stat().st_size))
    ranks = {each.name: rank(each) for each in (*TUNED, *HELD_OUT)}
    detail = ", ".join(f"{name} {place}" for name, place in ranks.items())
    found = sum(place <= 5 for place in ranks.values())
    rows.append(Row("Generators in the first five, of 8", found, "", at_least=6, detail=detail))
    with tempfile.TemporaryDirectory() as folder:
        wrong = [name for name in LAYOUTS if not has_right_layout(name, folder)]
    right, detail = len(LAYOUTS) - len(wrong), ", ".join(wrong)
    rows.append(Row("Layouts that come first", right, "", at_least=len(LAYOUTS), detail=detail))
    report("Discovery", rows)


if __name__ == "__main__":
    main()
