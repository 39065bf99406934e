"""C's format strings, as Visual C++ reads them."""

import math
import re
import struct
from typing import Any

from tgen.emulator.faults import unsupplied
from tgen.emulator.view import MachineView
from tgen.emulator.windows.text import read_units

_CONVERSION = re.compile(
    r"%(?P<flags>[-+ #0]*)(?P<width>\*|\d{1,9})?(?:\.(?P<precision>\*|\d{0,9}))?"
    r"(?P<size>hh|ll|I64|I32|[hlLjztIw])?(?P<letter>.?)",
    re.DOTALL,
)
_INTEGER_BITS = {"hh": 8, "h": 16, "ll": 64, "I64": 64, "j": 64}
LONGEST_TEXT = 1 << 20


def format_text(
    machine: MachineView, template: str, values: int, exponent_digits: int, s_is_wide: bool = False
) -> str:
    """Fill `template` from the `va_list` at the address `values`.

    Each character of the result is one byte or one UTF-16 unit of the guest's.
    """
    formatter = _Formatter(machine, values, exponent_digits, s_is_wide)
    return _CONVERSION.sub(formatter.convert, template)


class _Formatter:
    def __init__(
        self, machine: MachineView, values: int, exponent_digits: int, s_is_wide: bool
    ) -> None:
        self._machine = machine
        self._next = values
        self._exponent_digits = exponent_digits
        self._s_is_wide = s_is_wide
        self._room = LONGEST_TEXT

    def _take(self, code: str) -> Any:
        size = struct.calcsize(code)
        self._next += size
        return struct.unpack(code, self._machine.read(self._next - size, size))[0]

    def _count(self, given: str) -> int:
        count: int = self._take("<i") if given == "*" else int(given or 0)
        return count

    def _check_room(self, length: int) -> None:
        if length > self._room:
            raise unsupplied(f"asked printf for a text of more than {LONGEST_TEXT:,} characters")

    def convert(self, match: re.Match[str]) -> str:
        flags, letter, size = match["flags"], match["letter"], match["size"]
        width = self._count(match["width"])
        precision = -1 if match["precision"] is None else self._count(match["precision"])
        self._check_room(max(abs(width), 0 if letter in ("s", "S") else precision))
        prefix, pads_with_zeros = "", "0" in flags
        match letter:
            case "d" | "i" | "o" | "u" | "x" | "X":
                prefix, body = self._integer(flags, precision, _INTEGER_BITS.get(size, 32), letter)
                pads_with_zeros &= precision < 0
            case "e" | "E" | "f" | "F" | "g" | "G":
                prefix, body = self._float(flags, 6 if precision < 0 else precision, letter)
                pads_with_zeros &= body[0].isdigit()
            case "s" | "S":
                body = self._string(precision, wide=self._is_wide(letter, size))
            case "c" | "C":
                body = chr(self._take("<H2x" if self._is_wide(letter, size) else "<B3x"))
            case "p":
                body = f"{self._take('<I'):08X}"
            case "%":
                body = "%"
            case _:
                raise unsupplied(f"asked printf for the conversion {match[0]!a}")
        if "-" in flags or width < 0:
            text = (prefix + body).ljust(abs(width))
        elif pads_with_zeros:
            text = prefix + body.rjust(width - len(prefix), "0")
        else:
            text = (prefix + body).rjust(width)
        self._check_room(len(text))
        self._room -= len(text)
        return text

    def _is_wide(self, letter: str, size: str | None) -> bool:
        """Unless the size says, a capital letter means the other width than the function's."""
        return size != "h" and (size in ("l", "w") or letter.isupper() != self._s_is_wide)

    def _integer(self, flags: str, precision: int, bits: int, letter: str) -> tuple[str, str]:
        value, prefix = self._take("<Q" if bits == 64 else "<I") % (1 << bits), ""
        if letter in "di":
            negative = value >> bits - 1
            value, prefix = (1 << bits) - value if negative else value, _sign(flags, negative)
        digits = format(value, letter if letter in "oxX" else "d") if value or precision else ""
        digits = digits.zfill(precision)
        if "#" in flags and letter in "xX" and value:
            prefix = "0" + letter
        if "#" in flags and letter == "o" and not digits.startswith("0"):
            prefix = "0"
        return prefix, digits

    def _float(self, flags: str, precision: int, letter: str) -> tuple[str, str]:
        value = self._take("<d")
        body = format(abs(value), f"{'#' * ('#' in flags)}.{precision}{letter}")
        body = re.sub(r"(?<=[+-])\d+$", lambda digits: digits[0].zfill(self._exponent_digits), body)
        return _sign(flags, math.copysign(1, value) < 0), body

    def _string(self, precision: int, *, wide: bool) -> str:
        address = self._take("<I")
        limit = self._room + 1 if precision < 0 else min(precision, self._room + 1)
        return read_units(self._machine, address, limit, wide=wide) if address else "(null)"[:limit]


def _sign(flags: str, negative: bool) -> str:
    return "-" if negative else "+" if "+" in flags else " " if " " in flags else ""
