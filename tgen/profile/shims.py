"""The shims that a profile can ask for: its [shims] sets and its [stubs]."""

from collections.abc import Sequence
from pathlib import Path

from tgen.emulator.shim_sets.sqlite import Sqlite
from tgen.emulator.shim_sets.streams import Streams
from tgen.emulator.shims import Shim, shims_in
from tgen.emulator.windows.stdcall import popped_by
from tgen.profile.schema.spec import Spec, Stub


class Shims:
    def __init__(self, spec: Spec, data_files: Sequence[Path] = ()) -> None:
        self.streams = Streams() if spec.shims.msvc_streams else None
        self.sqlite = Sqlite(data_files) if spec.shims.sqlite else None
        self.sets = [each for each in (self.streams, self.sqlite) if each]
        # Stubs come last, so that they win over a set's shim of the same name.
        self.all = [shim for each in self.sets for shim in shims_in(each)]
        self.all += [_constant(name, stub, stub.pops) for name, stub in spec.stubs.items()]
        self.by_name = {name: shim for shim in self.all for name in shim.names}
        self.of_windows = [
            _constant(name, stub, pops)
            for name, stub in spec.stubs.items()
            if not stub.pops and (pops := popped_by(name))
        ]
        """For imports from Windows alone, since a game's own `connect` or `send` may be cdecl."""

    def close(self) -> None:
        if self.sqlite:
            self.sqlite.close()


def _constant(name: str, stub: Stub, pops: int) -> Shim:
    popped = tuple((f"arg{number + 1}", "u32") for number in range(pops // 4))
    return Shim(lambda *_: stub.returns % (1 << 32), (name,), "stdcall", popped, "u32")
