"""Every encoding that this CPU accepts, found by running the opcode maps. No disassembler helps."""

import functools
import math
import re
from itertools import product

from tests.differential.forms import is_fit, piece_of
from tgen.emulator.cpu.architecture import Registers
from tgen.emulator.engines.decoding import decode, usual_spelling
from tgen.emulator.engines.protocol import Vector
from tgen.emulator.engines.table import ENGINES
from tgen.emulator.memory.address_space import AddressSpace
from tgen.emulator.memory.regions import CODE, DATA, PAGE, Region
from tgen.emulator.snapshot import Snapshot
from tgen.emulator.windows.addresses import THREAD_BLOCK

PREFIXES = bytes.fromhex("26 2e 36 3e 64 65 66 67 f0 f2 f3")
_START = 0x10_0000
# Transfers of control, which would not come back; the system's own; and escapes to other maps.
_LEFT_OUT = {
    "": {*PREFIXES, 0x0F, *range(0x70, 0x80), 0x9A, *range(0xC2, 0xC6), *range(0xCA, 0xD0)}
    | {0x62, *range(0xE0, 0xE4), *range(0xE8, 0xEC), 0xF1},
    "0f": {0x05, 0x07, 0x34, 0x35, 0x38, 0x3A, *range(0x80, 0x90), 0x00, *range(0x20, 0x24)},
    "0f38": set(),
    "0f3a": set(),
}


def _modrms(escape, opcode):
    """With [ebx + 16] and with a register; with every register where that may choose the
    instruction."""
    chooses = (not escape and 0xD8 <= opcode <= 0xDF) or (escape, opcode) == ("0f", 0xAE)
    for field in range(8):
        if (escape, opcode) != ("", 0xFF) or field not in (2, 3, 4, 5):  # calls and jumps
            yield bytes([0x43 | field << 3, 0x10])
            for other in range(8) if chooses else [1]:
                yield bytes([0xC0 | field << 3 | other])


@functools.cache
def accepted(prefix):
    """Those that begin with this prefix, in hex. An immediate is made of 3s."""
    codes = [
        bytes.fromhex(f"{prefix}{escape}{opcode:02x}") + modrm + b"\3" * 4
        for (escape, left_out), opcode in product(_LEFT_OUT.items(), range(256))
        if opcode not in left_out
        for modrm in _modrms(escape, opcode)
    ]
    # Each is tried at the end of a page, a byte longer each time, until the CPU wants no more.
    space = AddressSpace()
    space.map(Region(_START, PAGE, CODE | DATA, "trial"))
    space.map(Region(THREAD_BLOCK, PAGE, DATA, "thread block"))
    engine, found = ENGINES["native"].create(), {}
    engine.restore(Snapshot(space.capture(), fs=THREAD_BLOCK))
    end = _START + PAGE

    @functools.cache
    def outcome(code):
        engine.write(end - len(code), code)
        stop = engine.run(Registers(eip=end - len(code)), math.inf)
        if stop.access == "execute" and stop.registers.eip < end:
            return "longer"
        return "invalid" if stop.vector == Vector.INVALID_OPCODE else "runs"

    try:
        for code in codes:
            starts = (code[:size] for size in range(len(prefix) // 2 + 1, len(code) + 1))
            whole = next((start for start in starts if outcome(start) != "longer"), None)
            if whole and outcome(whole) == "runs":
                found[whole] = None
    finally:
        engine.close()
    return list(found)


def pieces(prefix):
    """One for each opcode, instruction and kind of operand. The name only chooses the set-up."""
    found = {}
    for code in accepted(prefix):
        ((_, _, name, operands),) = decode(code, 0)
        body = code.lstrip(PREFIXES)
        opcode = body[: 1 + (body[0] == 0x0F) + (body[:2] in (b"\x0f\x38", b"\x0f\x3a"))]
        is_odd = usual_spelling(body) != body
        is_in_reach = "[" not in operands or re.search(r"\[(ebx \+ 0x10|e[sd]i)\]", operands)
        if "67" in prefix and re.match("xlat|maskmov", name):  # through a 16-bit address
            continue
        name = name.removeprefix("lock ")
        if is_in_reach and is_fit(name, operands, usual_spelling(code)):
            key = (opcode, name, "[" in operands, is_odd and body[len(opcode)] >> 3)
            found.setdefault(key, piece_of(name, operands, code))
    return list(found.values())
