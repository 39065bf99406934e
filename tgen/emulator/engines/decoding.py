"""Decoding as the CPU does, for every engine.

The CPU accepts second encodings of many instructions, and prefixes that are repeated, overruled or
idle. Capstone and Unicorn reject or misread some, so each is first respelled in the usual way, at
the same length.
"""

import functools

from tgen.emulator.cpu.disassembler import disassembler

LONGEST = 15
PREFIXES = bytes.fromhex("26 2e 36 3e 64 65 66 67 f0 f2 f3")
FLAT_SEGMENTS = PREFIXES[:4]
REX = bytes(range(0x40, 0x50))
"""Prefixes in 64-bit mode, where one counts only directly before the opcode."""
UNKNOWN_VECTOR = "AVX-512"
"""The mnemonic of a 64-bit VEX or EVEX instruction that Capstone does not know."""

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
_ENDBR = {32: bytes.fromhex("f3 0f 1e fb"), 64: bytes.fromhex("f3 0f 1e fa")}
_MAY_DIFFER = frozenset([*PREFIXES, *REX, *_SHIFTS, *bytes.fromhex("0f 82 d9 dc dd de df f6 f7")])
_VEX_SIZES = {0xC5: 2, 0xC4: 3, 0x62: 4}
_WITH_IMMEDIATE = bytes.fromhex("70 71 72 73 c2 c4 c5 c6")  # after 0F


def decode(code: bytes, address: int, count: int = 0, bits: int = 32) -> list[Decoded]:
    """The instructions up to bytes that are none; at most `count`, if it is given."""
    found: list[Decoded] = []
    done = 0
    while done < len(code) and not 0 < count <= len(found):
        first, before = usual_spelling(code[done : done + LONGEST], bits), done
        rest, left = first + code[done + LONGEST : done + _WINDOW], count and count - len(found)
        for each in disassembler(bits).disasm_lite(rest, address + done, left):
            if done > before and code[done] in _MAY_DIFFER:
                spelled = code[done : done + each[1]]
                if usual_spelling(spelled, bits) != spelled:
                    break
            found.append(each)
            done += each[1]
        if done == before:
            if bits == 32 or not (size := _vector_size(first)):
                break
            found.append((address + done, size, UNKNOWN_VECTOR, ""))
            done += size
    return found


def prefixes(instruction: bytes, bits: int = 32) -> bytes:
    rest = instruction.lstrip(PREFIXES + REX if bits == 64 else PREFIXES)
    return instruction[: len(instruction) - len(rest)]


def rex(instruction: bytes) -> int:
    """The REX prefix that counts in a 64-bit instruction, or 0."""
    given = prefixes(instruction, 64)
    return given[-1] if given and given[-1] in REX else 0


def address_size(modrm: bytes) -> int:
    """How many of these bytes are ModRM, SIB and displacement, with 32-bit or 64-bit addresses."""
    mode, base = modrm[0] >> 6, modrm[0] & 7
    if mode == 3:
        return 1
    if has_index := base == 4:
        base = modrm[1] & 7
    return 1 + has_index + (4 * (base == 5), 1, 4)[mode]


@functools.lru_cache(1 << 14)
def usual_spelling(code: bytes, bits: int = 32) -> bytes:
    """The same bytes, with the instruction that they begin with spelled as a compiler would."""
    given = prefixes(code, bits)
    body = _usual_opcode(code[len(given) :], given, bits)
    return (_usual_prefixes(given, body, bits) if given and body else given) + body


def _vector_size(code: bytes) -> int:
    start = len(code) - len(code.lstrip(_SEGMENTS + b"\x67"))
    body = code[start:].ljust(LONGEST, b"\0")
    if not (opcode := _VEX_SIZES.get(body[0])):
        return 0
    table = 1 if opcode == 2 else body[1] & (31 if opcode == 3 else 15)
    if table not in (1, 2, 3, 5, 6) or (opcode == 4 and not body[2] & 4):
        return 0
    has_immediate = table == 3 or (table == 1 and body[opcode] in _WITH_IMMEDIATE)
    size = start + opcode + 1 + address_size(body[opcode + 1 :]) + has_immediate
    return size if size <= len(code) else 0


def _usual_opcode(body: bytes, given: bytes, bits: int) -> bytes:
    if len(body) < 2:
        return body
    opcode, second, field = body[0], body[1], body[1] >> 3 & 7
    if alias := _X87_ALIASES.get((opcode, second & ~7)):
        opcode, second = alias[0], alias[1] | second & 7
    elif opcode == 0x82 and bits == 32:
        opcode = 0x80
    elif opcode in _SHIFTS and field == 6:
        second ^= (6 ^ 4) << 3  # shl
    elif opcode in (0xF6, 0xF7) and field == 1:
        second ^= 1 << 3  # test
    elif opcode == 0x0F and len(body) > 2:
        modrm = body[2]
        is_prefetch = modrm < 0xC0 and (second, modrm >> 3 & 7) in _PREFETCHES
        is_hint = 0x18 <= second <= 0x1F or (second == 0x0D and modrm < 0xC0)
        if is_hint and not is_prefetch and given + body[:3] != _ENDBR[bits]:
            return bytes([opcode, 0x1F, modrm & 0xC7]) + body[3:]  # nop
        if second == 0xAE and modrm >= 0xE8 and not given.strip(_SEGMENTS + REX + b"\x67"):
            return bytes([opcode, second, modrm & ~7]) + body[3:]  # a fence
    return bytes([opcode, second]) + body[2:]


def _usual_prefixes(given: bytes, body: bytes, bits: int) -> bytes:
    """The last segment and the last of F2 and F3 count. DS, the default, fills the gaps."""
    segment = bytes(each for each in given if each in _SEGMENTS)[-1:]
    if bits == 64:  # the flat segments overrule nothing there
        segment = bytes(each for each in given if each in _SEGMENTS[4:])[-1:] or segment
    extension = given[-1] if given[-1] in REX else 0
    repeat = bytes(each for each in given if each >= 0xF2)[-1:]
    narrow = b"\x66" * (0x66 in given)
    second = body[1] if body[0] == 0x0F and len(body) > 1 else None
    if body[0] in _VEX_SIZES:  # before VEX, they make the CPU fault
        return given
    if extension & 8 and second not in _VECTOR and second not in [*_GROUPS]:
        narrow = b""
    if second in _VECTOR:
        is_crc32 = body[1:3] in (b"\x38\xf0", b"\x38\xf1")
        narrow = b"" if repeat and not is_crc32 else narrow
    elif second is None:
        repeat = repeat if body[0] in _REPEATABLE else b""
        if body[0] == 0x90 and (repeat == b"\xf3" or not extension & 1):  # not xchg with R8
            narrow, extension = b"", 0
        extension *= body[0] not in (0x9E, 0x9F)  # sahf and lahf use AH all the same
    elif second in _COUNTS:
        repeat = repeat.strip(b"\xf2")
    elif second not in _GROUPS and given + body[:3] != _ENDBR[bits]:
        repeat = b""
    kept = segment + bytes(each for each in b"\x67\xf0" if each in given) + narrow + repeat
    return (kept + bytes([extension]).strip(b"\0")).rjust(len(given), _IDLE)
