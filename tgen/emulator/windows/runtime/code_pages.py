"""KERNEL32's conversions between code pages and UTF-16, and its facts about characters.

The facts come from Unicode 3.2, which every Python carries unchanged, so all hosts agree.
"""

import struct
import unicodedata

from tgen import limits
from tgen.emulator.faults import FaultKind, guest_fault, unsupplied
from tgen.emulator.shims import U32, Pointer, is_shim, shim
from tgen.emulator.view import MachineView
from tgen.emulator.windows.text import fail, from_ansi, from_wide, read_until_nul, to_ansi, to_wide

_ANSI, _OEM, _UTF8 = 1252, 437, 65001
_ALIASES = {0: _ANSI, 1: _OEM, 3: _ANSI}
_CODECS = {_ANSI: "cp1252", _OEM: "cp437", _UTF8: "utf-8", 850: "cp850", 28591: "latin-1"}

_INVALID_PARAMETER, _INSUFFICIENT_BUFFER, _NO_TRANSLATION = 87, 122, 1113
_STRICT_TO_WIDE, _STRICT_FROM_WIDE = 0x8, 0x80
_LOWER_CASE, _UPPER_CASE, _LINGUISTIC = 0x100, 0x200, 0x100_0000
_CHARACTER_TYPES = 1
_UPPER, _LOWER, _DIGIT, _SPACE, _PUNCTUATION, _CONTROL, _BLANK, _HEX, _ALPHA, _DEFINED = (
    1 << bit for bit in range(10)
)
_BY_CATEGORY = {"Lu": _UPPER | _ALPHA, "Ll": _LOWER | _ALPHA, "Lt": _UPPER | _LOWER | _ALPHA}
_BY_CATEGORY |= {"Nd": _DIGIT, "Cc": _CONTROL, "Cf": _CONTROL, "Zs": _SPACE | _BLANK}
_BY_CLASS = {"L": _ALPHA, "Z": _SPACE, "P": _PUNCTUATION, "S": _PUNCTUATION, "N": _PUNCTUATION}
_category = unicodedata.ucd_3_2_0.category


@shim("MultiByteToWideChar", convention="stdcall")
def _to_utf16(
    machine: MachineView, page: U32, flags: U32, text: Pointer, size: int, to: Pointer, room: int
) -> int:
    page = _supplied(page)
    if not (data := _source(machine, text, size, wide=False)) or room < 0:
        return fail(machine, _INVALID_PARAMETER)
    try:
        errors = "strict" if flags & _STRICT_TO_WIDE else "replace"
        decoded = from_ansi(data) if page == _ANSI else data.decode(_CODECS[page], errors)
    except UnicodeError:
        return fail(machine, _NO_TRANSLATION)
    return _give(machine, to_wide(decoded), to, room, step=2)


@shim("WideCharToMultiByte", convention="stdcall")
def _from_utf16(
    machine: MachineView,
    page: U32,
    flags: U32,
    text: Pointer,
    size: int,
    to: Pointer,
    room: int,
    default: Pointer,
    used_default: Pointer,
) -> int:
    page, data = _supplied(page), _source(machine, text, size, wide=True)
    if not data or room < 0 or (page == _UTF8 and (default or used_default)):
        return fail(machine, _INVALID_PARAMETER)
    if page == _UTF8:
        try:
            decoded = data.decode("utf-16-le", "strict" if flags & _STRICT_FROM_WIDE else "replace")
        except UnicodeError:
            return fail(machine, _NO_TRANSLATION)
        return _give(machine, decoded.encode(), to, room, step=1)
    every_byte = bytes(range(256))
    characters = from_ansi(every_byte) if page == _ANSI else every_byte.decode(_CODECS[page])
    table = dict(zip(map(ord, characters), every_byte, strict=True))
    units, other = memoryview(data).cast("H"), machine.read(default, 1) if default else b"?"
    if used_default:
        machine.write(used_default, struct.pack("<I", not table.keys() >= set(units)))
    return _give(machine, bytes(table.get(unit, other[0]) for unit in units), to, room, step=1)


@shim("IsValidCodePage", convention="stdcall")
def _is_valid(machine: MachineView, page: U32) -> bool:
    return page in _CODECS


@shim("GetCPInfo", convention="stdcall")
def _describe(machine: MachineView, page: U32, to: Pointer) -> bool:
    longest = 4 if _supplied(page) == _UTF8 else 1
    machine.write(to, struct.pack("<Ic15x", longest, b"?"))
    return True


@shim("IsDBCSLeadByteEx", convention="stdcall")
def _is_lead_byte(machine: MachineView, page: U32, byte: U32) -> bool:
    _supplied(page)
    return False


@shim("tgen_character_classes")
def _classes(machine: MachineView, code: U32) -> int:
    return _classes_of(chr(code & 0xFFFF))


@shim("GetStringTypeW", convention="stdcall")
def _string_type(machine: MachineView, kind: U32, text: Pointer, size: int, to: Pointer) -> bool:
    if kind != _CHARACTER_TYPES:
        raise unsupplied("asked GetStringType for more than the classes of characters")
    units = memoryview(_source(machine, text, size, wide=True)).cast("H")
    machine.write(to, struct.pack(f"<{len(units)}H", *(_classes_of(chr(unit)) for unit in units)))
    return True


@shim("LCMapStringW", convention="stdcall")
def _map_wide(
    machine: MachineView, locale: U32, flags: U32, text: Pointer, size: int, to: Pointer, room: int
) -> int:
    if not (data := _source(machine, text, size, wide=True)) or room < 0:
        return fail(machine, _INVALID_PARAMETER)
    return _give(machine, to_wide(_change_case(from_wide(data), flags)), to, room, step=2)


@shim("LCMapStringEx", convention="stdcall")
def _map_by_name(
    machine: MachineView,
    locale: Pointer,
    flags: U32,
    text: Pointer,
    size: int,
    to: Pointer,
    room: int,
    version: Pointer,
    reserved: Pointer,
    handle: Pointer,
) -> int:
    return _map_wide(machine, 0, flags, text, size, to, room)


@shim("LCMapStringA", convention="stdcall")
def _map(
    machine: MachineView, locale: U32, flags: U32, text: Pointer, size: int, to: Pointer, room: int
) -> int:
    if not (data := _source(machine, text, size, wide=False)) or room < 0:
        return fail(machine, _INVALID_PARAMETER)
    return _give(machine, to_ansi(_change_case(from_ansi(data), flags)), to, room, step=1)


def _classes_of(character: str) -> int:
    if (category := _category(character)) == "Cn":
        return 0
    return (
        _DEFINED
        | _BY_CATEGORY.get(category, _BY_CLASS.get(category[0], 0))
        | _SPACE * (character in "\t\n\v\f\r\x85")
        | _BLANK * (character == "\t")
        | _HEX * (character in "0123456789abcdefABCDEF")
    )


def _change_case(text: str, flags: int) -> str:
    if flags & ~_LINGUISTIC not in (_LOWER_CASE, _UPPER_CASE):
        raise unsupplied("asked LCMapString for more than a change of case")
    there, back = (str.lower, str.upper) if flags & _LOWER_CASE else (str.upper, str.lower)

    def change(old: str) -> str:
        """Windows changes only the letters that come in pairs."""
        new = there(old)
        is_pair = len(new) == 1 and back(new) == old and old <= "\uffff"
        return new if is_pair and "Cn" not in (_category(old), _category(new)) else old

    return "".join(map(change, text))


def _supplied(page: int) -> int:
    if (page := _ALIASES.get(page, page)) not in _CODECS:
        raise unsupplied(f"needs the code page {page}")
    return page


def _source(machine: MachineView, address: int, size: int, *, wide: bool) -> bytes:
    """A negative size means up to the NUL, which then counts."""
    step, most = 2 if wide else 1, limits.CONVERTED_CHARACTERS
    if address and size < 0:
        size = len(read_until_nul(machine, address, most, wide=wide)) // step + 1
    if size > most:
        detail = f"the guest converted a text of more than {most:,} characters."
        raise guest_fault(FaultKind.HOST_LIMIT, detail)
    return machine.read(address, size * step) if address else b""


def _give(machine: MachineView, data: bytes, to: int, room: int, *, step: int) -> int:
    """With no room, the caller only wants the length."""
    machine.write(to, data[: room * step])
    return fail(machine, _INSUFFICIENT_BUFFER) if 0 < room * step < len(data) else len(data) // step


SHIMS = tuple(filter(is_shim, globals().values()))
