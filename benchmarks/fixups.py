"""What exactness costs Unicorn: `python -m benchmarks.fixups`. It needs MinGW."""

import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest import mock

from benchmarks import plain
from benchmarks.engines import PLACES, SEED, ratio
from benchmarks.report import Row, report
from tgen.emulator import Machine
from tgen.emulator.engines.unicorn.engine import UnicornEngine
from tgen.generator import Generator, load_profile

LOOPS = {
    "comparisons": "x87 noise, with two `fcomi` a sample",
    "remainders": "Nothing but MinGW's `fmod`",
    "sines": "Nothing but its `sin`",
    "powers": "Nothing but its `pow`",
}
Work = Callable[[], object]


def chunk(profile: Path, stack: ExitStack) -> Work:
    generator = Generator(load_profile(profile), SEED, engine="unicorn", timeout=600)
    return partial(stack.enter_context(generator).chunk, *PLACES[0])


def loop(library: Path, name: str, stack: ExitStack) -> Work:
    machine = stack.enter_context(Machine())
    address = machine.load(library).export(name)
    machine.restore(machine.snapshot(), engine="unicorn")
    return partial(machine.call, address, 20_000, returns="f64")


def seconds(work: Work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def compare(measure: str, prepare: Callable[[ExitStack], Work], rounds: int = 15) -> Row:
    """In turns, and the best of each."""
    with ExitStack() as stack:
        fixed = prepare(stack)
        with mock.patch.object(UnicornEngine, "_install_fixups"):
            flawed = prepare(stack)
        times = [(seconds(fixed), seconds(flawed)) for _ in range(rounds)]
    return ratio(measure, min(a for a, _ in times), min(b for _, b in times), None, None)


def main() -> None:
    rows = [
        compare("A demo chunk", partial(chunk, plain.DEMO)),
        compare("A chunk of the floating-point guest", partial(chunk, plain.FLOATS), rounds=3),
    ]
    with tempfile.TemporaryDirectory() as folder:
        library, source = Path(folder, "loops.dll"), Path(__file__).with_suffix(".c")
        bare = ("-O2", "-shared", "-nostdlib", "-Wl,-e,0", "-o", library)
        libraries = ("-lmingwex", "-lmingw32", "-lmsvcrt", "-lgcc")
        subprocess.run(["i686-w64-mingw32-gcc", *bare, source, *libraries], check=True)
        rows += [compare(text, partial(loop, library, name)) for name, text in LOOPS.items()]
    report("Unicorn with its fixups, against without", rows)


if __name__ == "__main__":
    main()
