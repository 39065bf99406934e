"""A guest's text: reading it in either width, and showing it safely."""

import codecs
import re
import struct

from tgen.emulator.faults import printable
from tgen.emulator.memory.regions import PAGE
from tgen.emulator.view import MachineView
from tgen.emulator.windows.addresses import LAST_ERROR

LONGEST_QUOTE = 260

# Windows gives each of the five bytes that its Western code page lacks the same number in Unicode.
_ANSI = "".join(bytes([code]).decode("cp1252", "ignore") or chr(code) for code in range(256))
_ANSI_BYTES = codecs.charmap_build(_ANSI)


def from_ansi(data: bytes) -> str:
    return codecs.charmap_decode(data, "strict", _ANSI)[0]


def to_ansi(text: str) -> bytes:
    return codecs.charmap_encode(text, "replace", _ANSI_BYTES)[0]


def from_wide(data: bytes) -> str:
    return data.decode("utf-16-le", "surrogatepass")


def to_wide(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass")


def encode(text: str, *, wide: bool) -> bytes:
    return to_wide(text) if wide else to_ansi(text)


def read_until_nul(machine: MachineView, address: int, limit: int, *, wide: bool) -> bytes:
    """Up to `limit` characters, which need no NUL after them."""
    step, data = 2 if wide else 1, bytearray()
    while (left := limit * step - len(data)) > 0:
        at = address + len(data)
        part = machine.read(at, min(left, max(step, (PAGE - at % PAGE) // step * step)))
        units = memoryview(part).cast("H" if wide else "B").tolist()
        if 0 in units:
            return bytes(data + part[: units.index(0) * step])
        data += part
    return bytes(data)


def read_units(machine: MachineView, address: int, limit: int, *, wide: bool) -> str:
    """A character for each byte, or for each UTF-16 unit."""
    data = read_until_nul(machine, address, limit, wide=wide)
    return "".join(map(chr, memoryview(data).cast("H"))) if wide else data.decode("latin-1")


def read_text(machine: MachineView, address: int, limit: int, *, wide: bool = False) -> str:
    """The same, but any beyond Latin-1 become "?"."""
    return re.sub(r"[^\0-\xff]", "?", read_units(machine, address, limit, wide=wide))


def read_windows_text(machine: MachineView, address: int, limit: int, *, wide: bool) -> str:
    """An argument of one of KERNEL32's A or W functions."""
    data = read_until_nul(machine, address, limit, wide=wide)
    return from_wide(data) if wide else from_ansi(data)


def quote(text: bytes) -> str:
    return printable(text[:LONGEST_QUOTE].decode("latin-1"))


def fail(machine: MachineView, error: int) -> bool:
    """Set what GetLastError gives. False is also how most of KERNEL32 says that it failed."""
    machine.write(LAST_ERROR, struct.pack("<I", error))
    return False
