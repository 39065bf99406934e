"""KERNEL32's calls about modules: LoadLibrary, GetProcAddress and their kin.

Every DLL that a guest can have is mapped before it runs, so `LoadLibrary` only finds one and
starts it. It works the same on every engine, and opens no file.
"""

import struct
from collections.abc import Callable

from tgen.emulator.images.pe import Import
from tgen.emulator.memory.regions import LOWEST_ADDRESS, Protection
from tgen.emulator.shims import U32, Pointer, Text, WideText, shim
from tgen.emulator.view import MachineView
from tgen.emulator.windows.addresses import PROCESS_BLOCK
from tgen.emulator.windows.dll_names import is_of_windows, stem
from tgen.emulator.windows.failed_lookups import FailedLookups
from tgen.emulator.windows.linker import Linker
from tgen.emulator.windows.loader import PeModule
from tgen.emulator.windows.runtime.host import VARIANTS, answers_to, variant_of
from tgen.emulator.windows.startup import Startup
from tgen.emulator.windows.text import fail, read_text
from tgen.limits import SYMBOL_BYTES

_INSUFFICIENT_BUFFER, _MODULE_NOT_FOUND, _PROCEDURE_NOT_FOUND = 122, 126, 127
_AS_DATA_ONLY = 0x1 | 0x2 | 0x20 | 0x40
_UNCHANGED_COUNT, _FROM_ADDRESS = 0x2, 0x4

_Variables = list[tuple[int, bytes]]


class Libraries:
    def __init__(self, linker: Linker, startup: Startup, warn: Callable[[str], None]) -> None:
        self._linker, self._startup, self._warn = linker, startup, warn
        self.failed = FailedLookups()
        self._uses: dict[int, int] = {}
        """For each DLL that LoadLibrary started, its loads less its frees."""
        self._as_loaded: dict[int, _Variables] = {}
        """For each of those, and each that was started with one."""
        self._variants = {name: linker.trap(name) for name in VARIANTS}
        """Their handles, by which GetProcAddress tells them from the runtime's other names."""

    def save(self) -> tuple[dict[int, int], dict[int, _Variables]]:
        return dict(self._uses), dict(self._as_loaded)

    def load(self, saved: tuple[dict[int, int], dict[int, _Variables]], /) -> None:
        self._uses, self._as_loaded = dict(saved[0]), dict(saved[1])

    @shim("LoadLibraryA", convention="stdcall")
    def load_library(self, machine: MachineView, name: bytes) -> Pointer:
        return self._load(machine, name.decode("latin-1"), 0)

    @shim("LoadLibraryW", convention="stdcall")
    def load_library_wide(self, machine: MachineView, name: WideText) -> Pointer:
        return self._load(machine, _text(machine, name, wide=True), 0)

    @shim("LoadLibraryExA", convention="stdcall")
    def load_library_ex(self, machine: MachineView, name: bytes, file: U32, flags: U32) -> Pointer:
        return self._load(machine, name.decode("latin-1"), flags)

    @shim("LoadLibraryExW", convention="stdcall")
    def load_library_ex_wide(
        self, machine: MachineView, name: WideText, file: U32, flags: U32
    ) -> Pointer:
        return self._load(machine, _text(machine, name, wide=True), flags)

    def _load(self, machine: MachineView, name: str, flags: int) -> int:
        if module := next(self._linker.named(name), None):
            self._forget_freed(machine)
            if module.base not in self._startup.started and not flags & _AS_DATA_ONLY:
                for each in self._startup.waiting([module]):
                    if each.image.is_dll:
                        self._as_loaded[each.base] = _variables(machine, each)
                self._uses[module.base] = 1
                self._startup.start([module], with_process=False)
            else:
                self._count_use(module)
            return module.base
        if not answers_to(stem(name)) and stem(name) in self._delayed():
            return self._linker.trap(stem(name))
        if answers_to(stem(name)) or is_of_windows(name):
            return self._system_handle(machine, name)
        self._warn(
            f"The guest asked for the DLL {name[-80:]}, and was told that it does not exist. "
            "If it should, list it under [[library]]."
        )
        self.failed.library(name)
        return fail(machine, _MODULE_NOT_FOUND)

    def _forget_freed(self, machine: MachineView) -> None:
        """Put back the DLLs that Windows would have unloaded, so that they start afresh."""
        unused = {base for base in self._as_loaded if not self._uses.get(base)}
        held = [m for m in self._linker.modules if m.base not in unused | self._startup.absent]
        for module in held:  # which grows
            for needed in self._linker.needs(module):
                if needed.base in unused:
                    unused.remove(needed.base)
                    held.append(needed)
        for base in unused:
            self._uses.pop(base, None)
            for address, content in self._as_loaded.pop(base):
                machine.write(address, content)
        self._startup.started -= unused
        self._startup.absent |= unused

    def _count_use(self, module: PeModule) -> None:
        if module.base in self._as_loaded:
            self._uses[module.base] = self._uses.get(module.base, 0) + 1

    @shim("FreeLibrary", convention="stdcall")
    def free_library(self, machine: MachineView, handle: Pointer) -> bool:
        if self._uses.get(handle):
            self._uses[handle] -= 1
        return bool(self._name_of(handle) or fail(machine, _MODULE_NOT_FOUND))

    @shim("GetProcAddress", convention="stdcall")
    def get_proc_address(self, machine: MachineView, handle: Pointer, name: Text) -> Pointer:
        symbol = name if name < LOWEST_ADDRESS else _text(machine, name)
        handle = handle or machine.read_u32(PROCESS_BLOCK + 8)
        if module := next((each for each in self._linker.modules[1:] if each.base == handle), None):
            if symbol in module.image.exports:
                return module.export(symbol)
            if symbol in module.image.forwards:
                forwarded = module.export(symbol)
                targets = [each for each in self._linker.modules[1:] if forwarded in each]
                self._startup.start(targets, with_process=False)
                return forwarded
            if address := self._linker.shim_for(Import(module.name, symbol, 0)):
                return address
        elif not (library := self._name_of(handle)):
            return fail(machine, _MODULE_NOT_FOUND)
        elif address := self._linker.resolve(Import(library, symbol, 0))[1]:
            return address
        # A delay import that nothing supplies becomes a trap, as any other import does.
        for each in (each for owner in self._linker.modules for each in owner.image.delay_imports):
            if each.symbol == symbol and handle == self._delayed_handle(machine, each.dll):
                return self._linker.bind(each)
        if isinstance(symbol, str):
            self.failed.function(symbol)
        elif module:
            self.failed.function(f"{stem(module.name)}#{symbol}")
        else:  # Windows' DLLs share a handle, so it is not known whose ordinal this is.
            self.failed.function(f"ordinal {symbol}", can_be_stubbed=False)
        return fail(machine, _PROCEDURE_NOT_FOUND)

    @shim("GetModuleHandleA", convention="stdcall")
    def get_handle(self, machine: MachineView, name: Text) -> Pointer:
        return self._handle(machine, name, wide=False)

    @shim("GetModuleHandleW", convention="stdcall")
    def get_handle_wide(self, machine: MachineView, name: WideText) -> Pointer:
        return self._handle(machine, name, wide=True)

    @shim("GetModuleHandleExA", convention="stdcall")
    def get_handle_ex(self, machine: MachineView, flags: U32, name: Text, to: Pointer) -> bool:
        return self._handle_ex(machine, flags, name, to, wide=False)

    @shim("GetModuleHandleExW", convention="stdcall")
    def get_handle_ex_wide(
        self, machine: MachineView, flags: U32, name: WideText, to: Pointer
    ) -> bool:
        return self._handle_ex(machine, flags, name, to, wide=True)

    def _handle(self, machine: MachineView, name: int, *, wide: bool) -> int:
        if not name:
            return machine.read_u32(PROCESS_BLOCK + 8)
        library = _text(machine, name, wide=wide)
        # A guest that got a handle here would skip LoadLibrary, and the DLL would never start.
        module = next(self._linker.named(library), None)
        if module and module.base not in self._startup.absent:
            return module.base
        if not module and answers_to(stem(library)):
            return self._system_handle(machine, library)
        return fail(machine, _MODULE_NOT_FOUND)

    def _handle_ex(
        self, machine: MachineView, flags: int, name: int, to: int, *, wide: bool
    ) -> bool:
        address = name if flags & _FROM_ADDRESS else self._handle(machine, name, wide=wide)
        module = next((each for each in self._linker.modules if address in each), None)
        handle = module.base if module else address * (address in self._variants.values())
        machine.write(to, struct.pack("<I", handle))
        if module and not flags & _UNCHANGED_COUNT:
            self._count_use(module)
        return bool(handle or fail(machine, _MODULE_NOT_FOUND))

    @shim("GetModuleFileNameA", convention="stdcall")
    def get_path(self, machine: MachineView, handle: Pointer, to: Pointer, room: U32) -> U32:
        return self._path(machine, handle, to, room, "cp1252")

    @shim("GetModuleFileNameW", convention="stdcall")
    def get_path_wide(self, machine: MachineView, handle: Pointer, to: Pointer, room: U32) -> U32:
        return self._path(machine, handle, to, room, "utf-16-le")

    def _path(self, machine: MachineView, handle: int, to: int, room: int, encoding: str) -> int:
        handle = handle or machine.read_u32(PROCESS_BLOCK + 8)
        name = self._name_of(handle) if handle else "guest.exe"
        if not name:
            return fail(machine, _MODULE_NOT_FOUND)
        is_system = handle in (self._linker.modules[0].base, *self._variants.values())
        folder = r"C:\Windows\System32" if is_system else r"C:\game"
        path, end = f"{folder}\\{name}".encode(encoding, "replace"), "\0".encode(encoding)
        length = len(path) // len(end)
        if room:
            machine.write(to, path[: (room - 1) * len(end)] + end)
        if room <= length:
            fail(machine, _INSUFFICIENT_BUFFER)
        return min(length, room)

    def _delayed(self) -> set[str]:
        return {stem(each.dll) for m in self._linker.modules for each in m.image.delay_imports}

    def _delayed_handle(self, machine: MachineView, library: str) -> int:
        if module := next(self._linker.named(library), None):
            return module.base
        if answers_to(library):
            return self._system_handle(machine, library)
        return self._linker.trap(stem(library))

    def _system_handle(self, machine: MachineView, library: str) -> int:
        return self._variants.get(variant_of(library) or "", self._linker.modules[0].base)

    def _name_of(self, handle: int) -> str | None:
        """The one runtime stands in for all of Windows' DLLs."""
        runtime, *others = self._linker.modules
        names = {self._linker.trap(name): f"{name}.dll" for name in (*self._delayed(), *VARIANTS)}
        names |= {each.base: each.name for each in others} | {runtime.base: "kernel32.dll"}
        return names.get(handle)


def _variables(machine: MachineView, module: PeModule) -> _Variables:
    return [
        (region.start, machine.read(region.start, region.size))
        for region in machine.regions
        if region.start in module or region.name == f"{module.name} thread data"
        if Protection.WRITE in region.protection
    ]


def _text(machine: MachineView, address: int, *, wide: bool = False) -> str:
    return read_text(machine, address, SYMBOL_BYTES, wide=wide)
