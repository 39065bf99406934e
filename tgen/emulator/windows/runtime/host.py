"""Which DLLs the C runtime stands in for, and the parts of it that the host serves."""

import re
from collections.abc import Callable, Iterator

from tgen.emulator.shims import U32, Pointer, Shim, shim, shims_in
from tgen.emulator.view import MachineView
from tgen.emulator.windows.dll_names import stem
from tgen.emulator.windows.runtime import aborts as aborts
from tgen.emulator.windows.runtime import code_pages, console, timers
from tgen.emulator.windows.runtime.file_calls import FileCalls
from tgen.emulator.windows.runtime.file_system import FileSystem
from tgen.emulator.windows.runtime.ini_files import IniFiles

_LIBRARIES = re.compile(
    r"(msvcrtd?|msvc[rp]\d+d?|vcruntime\d+d?|ucrtbased?|api-ms-win-(crt|core)-.+|libstdc\+\+-6"
    r"|kernel32|kernelbase|winmm)(\.dll)?",
    re.IGNORECASE,
)
# GetModuleHandle must not find these, since MinGW's start-up would then leave its work to libgcc.
_HELPERS = re.compile(r"(ntdll|libgcc_s_(dw2|sjlj)-1)(\.dll)?", re.IGNORECASE)
VARIANTS = {
    "msvcrt": re.compile(r"msvcrtd?"),
    "ntdll": re.compile(r"ntdll"),
    "ucrtbase": re.compile(r"ucrtbased?|api-ms-win-crt-.+"),
}
"""The DLLs that have some functions of their own, which exports.def lists as tgen_DLL_NAME."""


def variant_of(library: str) -> str | None:
    return next((name for name, names in VARIANTS.items() if names.fullmatch(stem(library))), None)


def answers_to(library: str) -> bool:
    """Whether the runtime is this DLL, to a guest that asks for it by name."""
    return _LIBRARIES.fullmatch(library) is not None


def supplies(library: str) -> bool:
    """Whether imports from this DLL may bind to the runtime's exports."""
    return answers_to(library) or _HELPERS.fullmatch(library) is not None


class Host:
    """One machine's console and files, and every shim of the runtime."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self.console = console.Console()
        self.files = FileSystem()
        self._file_calls = FileCalls(self.files, warn)

    def shims(self) -> Iterator[Shim]:
        holders = (self.console, self._file_calls, IniFiles(self._read), _module_base)
        for source in (*console.SHIMS, *aborts.SHIMS, *code_pages.SHIMS, *timers.SHIMS, *holders):
            yield from shims_in(source)

    def _read(self, name: str) -> bytes:
        node = self._file_calls.look_for(name)
        return bytes(self.files.content(node)) if node > 0 else b""


@shim("tgen_module_base")
def _module_base(machine: MachineView, index: U32) -> Pointer:
    return machine.modules[index].base if index < len(machine.modules) else 0
