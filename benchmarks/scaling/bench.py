"""What the measures share."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.server import Server, serve
from tests.support import GUESTS
from tgen import World
from tgen.generator import Generator, load_profile

GRID = GUESTS / "grid" / "grid.toml"

Work = Callable[[], object]


class Bench(ExitStack):
    """What one measurement sets up, untimed, and clears away afterwards."""

    @cached_property
    def folder(self) -> Path:
        return Path(self.enter_context(TemporaryDirectory()))

    def profile(self, old: str = "", new: str = "", extra: str = "") -> Path:
        text = GRID.read_text().replace('"grid.dll"', repr(GRID.with_name("grid.dll").as_posix()))
        path = self.folder / "world.toml"
        path.write_text(text.replace(old, new) + extra)
        return path

    def filled_heap(self, mib: int) -> Path:
        """A profile whose boot writes to that much of its heap."""
        fill = '[[boot]]\ncall = "hills"\nargs = ["manager", 0, 0, 512]\n' * mib
        return self.profile("heap_mib = 4", f"heap_mib = {mib + 4}", fill)

    def world(self, profile: Path) -> World:
        return self.enter_context(World(profile, store="off", workers=1))

    def server(self) -> Server:
        return self.enter_context(serve(self.folder, "--profile", GRID, "--workers", 1))


Measure = tuple[str, int, str, Callable[[Bench, int], Work]]
"""The name, the usual size and its unit, and what prepares the work."""


def run_profile(path: Path) -> None:
    with Generator(load_profile(path), 1, engine="unicorn") as generator:
        generator.chunk(0, 0)
