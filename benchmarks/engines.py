"""The engines against each other and against a plain executable: `python -m benchmarks.engines`."""

import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks import plain
from benchmarks.guest_clock import Place, time_chunks
from benchmarks.report import Row, report
from tgen.emulator.engines.table import ENGINES, EngineKind
from tgen.emulator.engines.unicorn.engine import UnicornEngine
from tgen.emulator.engines.unicorn.memory import LiveRegion
from tgen.emulator.memory.regions import PAGE, Protection
from tgen.generator import Generator, Profile, load_profile

SEED = 26879
PLACES = [(32803, 32803), (32802, 32803), (32803, 32804), (32804, 32802)]
ROUNDS = 30


class StockUnicorn(UnicornEngine):
    """Unicorn as it comes: true protection on its mappings, but no paging, and so no dirty bits."""

    def _map(self, parts: list[LiveRegion]) -> None:
        for each in parts:
            region = each.region
            self._uc.mem_map_ptr(
                region.start, region.size, region.protection, each.array.ctypes.data
            )

    def _install_fixups(self) -> None:
        pass

    def _mark_dirty(self) -> None:
        for region in self._memory.regions:
            if Protection.WRITE in region.protection:
                self._memory.mark(np.arange(region.start, region.end, PAGE))


@dataclass(frozen=True)
class Seconds:
    """For one chunk: the guest's time, but for `native_whole`."""

    stock: float
    tuned: float
    native: float
    native_whole: float
    plain: float


def emulated(profile: Profile, places: Sequence[Place], engine: type[UnicornEngine]) -> float:
    with mock.patch.dict(ENGINES, unicorn=EngineKind(engine)):
        generator = Generator(profile, SEED, engine="unicorn", timeout=600)
    with generator:
        return time_chunks(generator, places).guest


def measure(path: Path, places: Sequence[Place]) -> Seconds:
    profile = load_profile(path)
    with tempfile.TemporaryDirectory() as folder, Generator(profile, SEED, engine="native") as ours:
        program = plain.build(path, Path(folder))
        checksums = [timing.checksum for timing in plain.run(program, SEED, places)]
        if checksums != [plain.checksum(ours.chunk(*place)) for place in places]:
            raise SystemExit(f"The plain executable makes other chunks than {path.name}.")
        # In turns, and the best of each, since a shared host's speed wanders.
        rounds = [
            (time_chunks(ours, places), plain.run(program, SEED, places)) for _ in range(ROUNDS)
        ]
    return Seconds(
        stock=emulated(profile, places, StockUnicorn),
        tuned=emulated(profile, places, UnicornEngine),
        native=min(times.guest for times, _ in rounds),
        native_whole=min(times.whole for times, _ in rounds),
        plain=min(statistics.mean(t.seconds for t in run) for _, run in rounds),
    )


def ratio(measure: str, a: float, b: float, least: float | None, most: float | None) -> Row:
    return Row(measure, a / b, "×", least, most, f"{a * 1000:,.1f} ms and {b * 1000:,.1f} ms")


def main() -> None:
    demo, floats = measure(plain.DEMO, PLACES), measure(plain.FLOATS, PLACES[:1])
    rows = [
        ("Speed-up of tuned over stock Unicorn, demo", demo.stock, demo.tuned, 2.5, None),
        ("The same, floating-point guest", floats.stock, floats.tuned, None, None),
        ("Speed-up of native over tuned Unicorn, demo", demo.tuned, demo.native, None, None),
        ("The same, floating-point guest", floats.tuned, floats.native, 30, None),
        (
            "Native guest time against the plain executable, demo",
            demo.native,
            demo.plain,
            None,
            1.15,
        ),
        ("The same, floating-point guest", floats.native, floats.plain, None, 1.15),
        ("A whole cold native chunk against it, demo", demo.native_whole, demo.plain, None, 1.15),
        ("The same, floating-point guest", floats.native_whole, floats.plain, None, 1.25),
    ]
    report("The engines", [ratio(*row) for row in rows])


if __name__ == "__main__":
    main()
