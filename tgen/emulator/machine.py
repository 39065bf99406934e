"""The guest that the manual shows: a 32-bit Windows process, into which binaries are loaded."""

import os
from collections.abc import Callable, Collection
from functools import partial

from tgen import limits
from tgen.emulator.guest import Guest
from tgen.emulator.images.pe import Image, read_image
from tgen.emulator.windows.loader import PeModule
from tgen.emulator.windows.process import PeProcess


class Machine(Guest[PeProcess]):
    """Starts with the C runtime loaded. `Guest` has its calls, memory and snapshots."""

    def __init__(
        self, *, heap_size: int = 256 * limits.MIB, stack_size: int = 2 * limits.MIB
    ) -> None:
        super().__init__(partial(PeProcess, heap_size=heap_size, stack_size=stack_size))
        self.runtime = self.process.runtime

    def provide(self, *sources: object) -> None:
        """Offer shims, or objects that hold shims, to the binaries loaded from now on."""
        self.process.provide(*sources)

    def load(
        self,
        source: str | os.PathLike[str] | bytes | Image,
        *,
        name: str | None = None,
        base: int | None = None,
    ) -> PeModule:
        """Map a program or DLL and bind its imports. None of its code runs."""
        image = source if isinstance(source, Image) else read_image(source, name)
        return self.process.load_images([(image, base)])[0]

    def load_all(self, *sources: str | os.PathLike[str] | Image) -> tuple[PeModule, ...]:
        """Load binaries that import from each other, in any order or in a ring."""
        images = (each if isinstance(each, Image) else read_image(each) for each in sources)
        return self.process.load_images([(image, None) for image in images])

    def start(self, *modules: PeModule) -> None:
        """Run the TLS callbacks and DLL entry points of these and of what they import, once."""
        self.process.start(modules)

    def run_to(self, program: PeModule, address: int) -> None:
        """Start a program, and run its entry point until it reaches `address`, such as `main`.

        Its frames stay on the stack, since the program may hold pointers into them.
        """
        self.process.run_to(program, address)

    def run_initializers(self, start: int, end: int, *, skip: Collection[int] = ()) -> None:
        """Call each function in a table of static initializers, but for those in `skip`."""
        for target in map(self.read_u32, range(start, end, 4)):
            if target and target not in skip:
                self.call(target, returns="void")

    def add_file(self, name: str, content: bytes | Callable[[], bytes]) -> None:
        """Let the guest open a file, by a path from its current folder. A function is read late."""
        read = content if callable(content) else partial(bytes, content)
        self.replayably(lambda: self.process.host.files.add(name, read))

    def run_threads_at_once(self) -> None:
        """From now on, a new thread's function runs to its end inside the call that starts it."""
        self.write_u32(self.runtime.export("tgen_runs_threads"), 1)

    def prefer_wasm(self) -> None:
        """Until the next restore, run calls on wasm, even between loads and patches."""
        self.prefer("wasm")
