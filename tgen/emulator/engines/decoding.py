"""Decoding as the CPU does, for every engine.

The CPU accepts second encodings of many instructions, and prefixes that are repeated, overruled or
idle. Capstone and Unicorn reject or misread some, so each is first respelled in the usual way, at
the same length.
"""

import functools
from typing import Any

LONGEST = 15
PREFIXES = bytes.fromhex("26 2e 36 3e 64 65 66 67 f0 f2 f3")
FLAT_SEGMENTS = PREFIXES[:4]

Decoded = tuple[int, int, str, str]
"""An instruction's address, size, mnemonic and operands."""

_WINDOW = 256
"""What Capstone gets at once. All that follows a respelled instruction is decoded again."""
_SEGMENTS, _IDLE = PREFIXES[:6], b"\x3e"
_X87_ALIASES = {  # an opcode and its ModRM byte for ST(0)
    (0xDC, 0xD0): (0xD8, 0xD0),  # fcom
    **dict.fromkeys([(0xDC, 0xD8), (0xDE, 0xD0)], (0xD8, 0xD8)),  # fcomp
    **dict.fromkeys([(0xDD, 0xC8), (0xDF, 0xC8)], (0xD9, 0xC8)),  # fxch
    **dict.fromkeys([(0xD9, 0xD8), (0xDF, 0xD0), (0xDF, 0xD8)], (0xDD, 0xD8)),  # fstp
}
_SHIFTS = bytes.fromhex("c0 c1 d0 d1 d2 d3")
_REPEATABLE = bytes.fromhex("6c 6d 6e 6f 90 a4 a5 a6 a7 aa ab ac ad ae af")  # with pause
# After 0F: the opcodes that 66, F2 and F3 each turn into another instruction; and F3 alone.
_VECTOR = {*range(0x10, 0x18), *range(0x28, 0x30), 0x38, 0x3A, *range(0x50, 0x80)}
_VECTOR |= {*range(0xC2, 0xC7), *range(0xD0, 0x100)} - {0xC3}
_COUNTS, _GROUPS = bytes.fromhex("b8 bc bd"), bytes.fromhex("01 09 ae c7")
_PREFETCHES = {(0x0D, 0), (0x0D, 1), (0x18, 0), (0x18, 1), (0x18, 2), (0x18, 3)}
_ENDBR32 = bytes.fromhex("f3 0f 1e fb")
_MAY_DIFFER = frozenset([*PREFIXES, *_SHIFTS, 0x0F, 0x82, 0xD9, 0xDC, 0xDD, 0xDE, 0xDF, 0xF6, 0xF7])


def decode(code: bytes, address: int, count: int = 0) -> list[Decoded]:
    """The instructions up to bytes that are none; at most `count`, if it is given."""
    found: list[Decoded] = []
    done = 0
    while done < len(code) and not 0 < count <= len(found):
        first, before = usual_spelling(code[done : done + LONGEST]), done
        rest, left = first + code[done + LONGEST : done + _WINDOW], count and count - len(found)
        for each in _capstone().disasm_lite(rest, address + done, left):
            if done > before and code[done] in _MAY_DIFFER:
                spelled = code[done : done + each[1]]
                if usual_spelling(spelled) != spelled:
                    break
            found.append(each)
            done += each[1]
        if done == before:
            break
    return found


def prefixes(instruction: bytes) -> bytes:
    return instruction[: len(instruction) - len(instruction.lstrip(PREFIXES))]


@functools.lru_cache(1 << 14)
def usual_spelling(code: bytes) -> bytes:
    """The same bytes, with the instruction that they begin with spelled as a compiler would."""
    given = prefixes(code)
    body = _usual_opcode(code[len(given) :], given)
    return (_usual_prefixes(given, body) if given and body else given) + body


def _usual_opcode(body: bytes, given: bytes) -> bytes:
    if len(body) < 2:
        return body
    opcode, second, field = body[0], body[1], body[1] >> 3 & 7
    if alias := _X87_ALIASES.get((opcode, second & ~7)):
        opcode, second = alias[0], alias[1] | second & 7
    elif opcode == 0x82:
        opcode = 0x80
    elif opcode in _SHIFTS and field == 6:
        second ^= (6 ^ 4) << 3  # shl
    elif opcode in (0xF6, 0xF7) and field == 1:
        second ^= 1 << 3  # test
    elif opcode == 0x0F and len(body) > 2:
        modrm = body[2]
        is_prefetch = modrm < 0xC0 and (second, modrm >> 3 & 7) in _PREFETCHES
        is_hint = 0x18 <= second <= 0x1F or (second == 0x0D and modrm < 0xC0)
        if is_hint and not is_prefetch and given + body[:3] != _ENDBR32:
            return bytes([opcode, 0x1F, modrm & 0xC7]) + body[3:]  # nop
        if second == 0xAE and modrm >= 0xE8 and not given.strip(_SEGMENTS + b"\x67"):
            return bytes([opcode, second, modrm & ~7]) + body[3:]  # a fence
    return bytes([opcode, second]) + body[2:]


def _usual_prefixes(given: bytes, body: bytes) -> bytes:
    """The last segment and the last of F2 and F3 count. DS, the default, fills the gaps."""
    segment = bytes(each for each in given if each in _SEGMENTS)[-1:]
    repeat = bytes(each for each in given if each >= 0xF2)[-1:]
    narrow = b"\x66" * (0x66 in given)
    second = body[1] if body[0] == 0x0F and len(body) > 1 else None
    if body[0] in (0x62, 0xC4, 0xC5):  # before VEX, they make the CPU fault
        return given
    if second in _VECTOR:
        is_crc32 = body[1:3] in (b"\x38\xf0", b"\x38\xf1")
        narrow = b"" if repeat and not is_crc32 else narrow
    elif second is None:
        repeat = repeat if body[0] in _REPEATABLE else b""
        narrow = b"" if body[0] == 0x90 else narrow
    elif second in _COUNTS:
        repeat = repeat.strip(b"\xf2")
    elif second not in _GROUPS and given + body[:3] != _ENDBR32:
        repeat = b""
    kept = segment + bytes(each for each in b"\x67\xf0" if each in given) + narrow + repeat
    return kept.rjust(len(given), _IDLE)


@functools.cache
def _capstone() -> Any:
    import capstone  # slow to import, and many commands run no guest

    return capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_32)
