"""KERNEL32's readers of .ini files, where older games keep their settings."""

import codecs
import re
from collections.abc import Callable

from tgen import limits
from tgen.emulator.faults import FaultKind, guest_fault
from tgen.emulator.shims import U32, Pointer, Text, shim
from tgen.emulator.view import MachineView
from tgen.emulator.windows.text import encode, from_ansi, read_windows_text

_LONGEST_ARGUMENT = 0xFFFF
_SPACE = " \t\r\x1a"
_NUMBER = re.compile(r"([+-]?)(?:0x([0-9a-fA-F]{0,64})|(\d{0,64}))", re.ASCII)


class IniFiles:
    """A bare file name is looked for in the current folder, where Windows would use its own."""

    def __init__(self, read: Callable[[str], bytes]) -> None:
        self._read = read

    @shim("tgen_ini_text")
    def text(
        self,
        machine: MachineView,
        wide: int,
        section: Text,
        key: Text,
        default: Text,
        to: Pointer,
        room: U32,
        file: Text,
    ) -> U32:
        is_list = not (section and key)
        text = self._look_up(machine, wide, section, key, file)
        if text is None:
            text, is_list = _argument(machine, default, wide).rstrip(" "), False
        if not room:
            return 0
        if len(text) >= room:
            text = text[: max(0, room - 2)] + "\0" if is_list else text[: room - 1]
            length = max(0, room - 1 - is_list)
        else:
            length = len(text)
        machine.write(to, encode(f"{text}\0"[:room], wide=bool(wide)))
        return length

    @shim("tgen_ini_number")
    def number(
        self,
        machine: MachineView,
        wide: int,
        section: Text,
        key: Text,
        default: int,
        file: Text,
    ) -> int:
        text = self._look_up(machine, wide, section, key, file)
        if not text or not (number := _NUMBER.match(text)):
            return default
        size = int(number[2], 16) if number[2] else int(number[3] or 0)
        return -size if number[1] == "-" else size

    def _look_up(
        self, machine: MachineView, wide: int, section: int, key: int, file: int
    ) -> str | None:
        """A value; or, with no section or no key, all their names, each ended by a NUL."""
        sections = _parse(self._read(_argument(machine, file, wide)))
        if not section:
            return "".join(f"{name}\0" for name, _ in sections)
        wanted = _argument(machine, section, wide).strip(_SPACE).lower()
        entries = next((entries for name, entries in sections if name.lower() == wanted), [])
        if not key:
            return "".join(f"{name}\0" for name, _ in entries) or None
        wanted = _argument(machine, key, wide).strip(_SPACE).lower()
        return next((value for name, value in entries if name.lower() == wanted), None)


def _argument(machine: MachineView, address: int, wide: int) -> str:
    return read_windows_text(machine, address, _LONGEST_ARGUMENT if address else 0, wide=bool(wide))


def _parse(data: bytes) -> list[tuple[str, list[tuple[str, str]]]]:
    if len(data) > limits.INI_BYTES:
        detail = f"the guest read an .ini file of more than {limits.INI_BYTES // limits.MIB} MiB."
        raise guest_fault(FaultKind.HOST_LIMIT, detail)
    if data.startswith(codecs.BOM_UTF16_LE):
        text = data.decode("utf-16", "replace")
    else:
        text = from_ansi(data.removeprefix(codecs.BOM_UTF8))
    sections: list[tuple[str, list[tuple[str, str]]]] = []
    for line in (line.strip(_SPACE) for line in re.split("[\r\n]", text)):
        name, is_entry, value = (part.strip(_SPACE) for part in line.partition("="))
        if line.startswith("["):
            sections.append((line[1:].partition("]")[0].strip(_SPACE), []))
        elif sections and is_entry and not line.startswith(";"):
            is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
            sections[-1][1].append((name, value[1:-1] if is_quoted else value))
    return sections
