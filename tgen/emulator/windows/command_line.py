"""A program's arguments, in each of the forms that start-up code asks for."""

import struct
import subprocess
from collections.abc import Callable, Iterator, Sequence

from tgen.emulator.shims import Pointer, Shim
from tgen.emulator.view import MachineView
from tgen.emulator.windows.loader import PeModule
from tgen.emulator.windows.text import encode

_PROGRAM = r"C:\game\game.exe"  # as in binaries/runtime/startup.c
_NARROW = "__argv _acmdln __getmainargs GetCommandLineA _get_narrow_winmain_command_line"
_WIDE = "__wargv _wcmdln __wgetmainargs GetCommandLineW _get_wide_winmain_command_line"


def install(
    machine: MachineView,
    runtime: PeModule,
    allocate: Callable[[int], int],
    arguments: Sequence[str],
) -> list[Shim]:
    """Set the runtime's variables, and give the shims that stand in for its functions."""
    words = [_PROGRAM, *arguments]

    def put(data: bytes) -> int:
        machine.write(address := allocate(len(data)), data)
        return address

    def of_width(names: str, *, wide: bool) -> Iterator[Shim]:
        vector_name, line_name, get_arguments, get_line, get_tail = names.split()
        texts = (subprocess.list2cmdline(words), subprocess.list2cmdline(arguments), *words)
        line, tail, *each = (put(encode(f"{text}\0", wide=wide)) for text in texts)
        vector = put(_words(*each, 0))
        machine.write(runtime.export(vector_name), _words(vector))
        machine.write(runtime.export(line_name), _words(line))

        def main_arguments(view: MachineView, count: Pointer, to: Pointer, empty: Pointer) -> int:
            view.write(count, _words(len(words)))
            view.write(to, _words(vector))
            view.write(empty, view.read(runtime.export("__initenv"), 4))
            return 0

        parameters = tuple((name, "pointer") for name in ("count", "values", "variables"))
        yield Shim(main_arguments, (get_arguments,), "cdecl", parameters, "i32")
        yield Shim(lambda _: line, (get_line,), "stdcall", (), "pointer")
        yield Shim(lambda _: tail, (get_tail,), "cdecl", (), "pointer")

    machine.write(runtime.export("__argc"), _words(len(words)))
    return [*of_width(_NARROW, wide=False), *of_width(_WIDE, wide=True)]


def _words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)
