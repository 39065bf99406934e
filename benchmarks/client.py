"""The JavaScript client in Node: decoding, and a view of 8 chunks' radius with far land.

It needs git and npm, to compare with the module of the last release.
"""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.report import Row, report
from tests.server import serve
from tgen.terrain.areas import Circle

RELEASE, ITS_DECODER = "392e546", "fzstd@0.1.1"
VILLAGE, SIZE, RADIUS = (32796, 32798), 256, 8
SCRIPT = Path(__file__).with_suffix(".mjs")
MB = 1e6


def node(task: str, module: Path, *arguments: object) -> dict[str, Any]:
    command = ["node", str(SCRIPT), task, module.as_uri(), *map(str, arguments)]
    result: dict[str, Any] = json.loads(subprocess.check_output(command))
    return result


def rows(folder: Path) -> list[Row]:
    module, released = folder / "tgc.mjs", folder / "released.mjs"
    show = ["git", "show", f"{RELEASE}:api/tgen_api/map/client/tgc.js"]
    released.write_bytes(subprocess.check_output(show, cwd=SCRIPT.parent))
    subprocess.run(["npm", "install", "--silent", "--prefix", folder, ITS_DECODER], check=True)
    places = [f"{x}/{y}" for x, y in Circle(*VILLAGE, RADIUS)]

    with serve(folder / "server", "--workers", 2) as server:
        module.write_bytes(server.client.get("/v1/tgc.js").content)
        view = node("view", module, server.url, *((each + 0.5) * SIZE for each in VILLAGE))
        whole = node("whole", module, server.url, *places)
        files = [folder / f"{number}.tgc" for number in range(0, len(places), 12)]
        for file, place in zip(files, places[::12], strict=True):
            file.write_bytes(server.client.get(f"/v1/chunks/{place}.tgc").content)
    now, before = node("decode", module, released.as_uri(), *files)["ms"]

    every = f"its {whole['pieces']} chunks whole"
    return [
        Row(
            "Decoding a demo chunk, against the last release",
            now / before,
            at_most=0.2,
            detail=f"{now:.1f} and {before:.1f} ms; best of 7, over {len(files)} chunks",
        ),
        Row(
            "Bytes for the view",
            view["received"] / MB,
            " MB",
            at_most=8,
            detail=f"{view['pieces']} pieces; {whole['received'] / MB:.0f} MB for {every}",
        ),
        Row(
            "Node's peak memory for it, with its workers",
            view["peak"] / MB,
            " MB",
            at_most=250,
            detail=f"{view['held'] / MB:.0f} MB is land; {whole['peak'] / MB:.0f} MB for {every}",
        ),
        Row("Node's CPU time for it", view["cpuMs"] / 1000, " s"),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        report("The JavaScript client", rows(Path(name)))
