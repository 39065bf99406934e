"""Formatting for the printf family, and what a guest writes to its standard output and error."""

import logging

from tgen import limits
from tgen.emulator.faults import printable
from tgen.emulator.shims import U32, Pointer, WideText, shim
from tgen.emulator.view import MachineView
from tgen.emulator.windows.runtime.printf import LONGEST_TEXT, format_text
from tgen.emulator.windows.text import read_units, to_wide

_LONGEST_LINE = 4096

log = logging.getLogger("tgen.guest")


class Console:
    """It logs whole lines, since many runtimes write one character at a time."""

    def __init__(self) -> None:
        self._output = bytearray()
        self._line = ""

    @property
    def output(self) -> bytes:
        return bytes(self._output)

    def save(self) -> bytes:
        return self.output

    def load(self, saved: bytes, /) -> None:
        self._output[:], self._line = saved, ""

    def flush(self) -> None:
        """Log a last line that has no end."""
        if self._line:
            self._log("\n")

    def _log(self, text: str) -> None:
        *lines, self._line = (self._line + text).split("\n")
        for line in lines:
            log.debug("%s", printable(line.rstrip()))
        if len(self._line) > _LONGEST_LINE:
            self.flush()

    @shim("tgen_console")
    def write(self, machine: MachineView, text: bytes) -> None:
        self._output += text
        del self._output[: -limits.CONSOLE_BYTES]
        self._log(text.decode("latin-1"))

    @shim("tgen_print")
    def print(self, machine: MachineView, template: bytes, values: Pointer, exponent: int) -> int:
        text = format_text(machine, template.decode("latin-1"), values, exponent)
        self.write(machine, _narrow(text))
        return len(text)


@shim("tgen_format")
def _format(
    machine: MachineView, to: Pointer, room: U32, template: bytes, values: Pointer, exponent: int
) -> int:
    text = format_text(machine, template.decode("latin-1"), values, exponent)
    machine.write(to, _narrow(text[:room]))
    return len(text)


@shim("tgen_format_wide")
def _format_wide(
    machine: MachineView,
    to: Pointer,
    room: U32,
    template: WideText,
    values: Pointer,
    exponent: int,
    s_is_wide: int,
) -> int:
    units = read_units(machine, template, LONGEST_TEXT, wide=True)
    text = format_text(machine, units, values, exponent, bool(s_is_wide))
    machine.write(to, to_wide(text[:room]))
    return len(text)


def _narrow(text: str) -> bytes:
    """As in the "C" locale, where each of the first 256 characters is its own byte."""
    return text.encode("latin-1", "replace")


SHIMS = (_format, _format_wide)
