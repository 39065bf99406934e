"""Random short programs: instruction forms, joined by branches, loops and calls."""

import functools
import random
import re
import struct

from tests.differential.bench import FLAGS, MEMORY, Piece, word
from tests.differential.forms import family, forms, mnemonic

_FUEL = MEMORY + 127
_STACK_USERS = r"push.*|pop(?!cnt).*|leave|(movs|cmps|stos|lods|scas)[bwd]|maskmov.*|xlatb|bt.?"
_WOULD_FAULT_OFTEN = r"i?div|aam"
_X87_KEEPS_DEPTH = (
    r"fi?(add|sub|mul|div)r?|fsqrt|frndint|fchs|fabs|fxch|fi?st|fcmov.*|fu?comi|fldcw"
)
_X87_PUSHES = r"fi?ld|fld(1|z|pi)"
_X87_POPS = r"f(add|sub|mul|div)r?p|fi?stt?p|fu?compi"


@functools.cache
def _choices(families, left_out):
    def fits(piece):
        name = mnemonic(piece)
        return (
            family(piece) in families
            and not re.fullmatch(f"{_STACK_USERS}|{_WOULD_FAULT_OFTEN}|{left_out}", name)
            and not re.search(r"\be?sp\b|\[eax\]", piece.name)
        )

    return [piece for piece in forms() if fits(piece)]


def _named(pieces, pattern):
    return [piece for piece in pieces if re.fullmatch(pattern, mnemonic(piece))]


class _Writer:
    """Every statement leaves all flags defined, and the x87 stack as deep as it was."""

    def __init__(self, rng, groups, on_fuel):
        self.rng, self.groups, self.on_fuel, self.parts, self.labels = rng, groups, on_fuel, [], {}

    def form(self, pieces):
        piece = self.rng.choice(pieces)
        compare = bytes([0x39, 0xC0 | self.rng.choice((1, 2, 8, 0x11, 0x37))])
        self.parts.append(piece.code + compare * (piece.flags != FLAGS))

    def statement(self):
        group = self.rng.choice(self.groups)
        if family(group[0]) != "x87":
            return self.form(group)
        depth = self.rng.randint(0, 3)
        for pattern in [_X87_PUSHES] * depth + [_X87_KEEPS_DEPTH] * 2 + [_X87_POPS] * depth:
            self.form(_named(group, pattern))
        return None

    def to(self, opcode, label):
        self.parts += (bytes.fromhex(opcode), label)

    def routine(self, name, count, callees):
        rng = self.rng
        for index in range(count):
            self.labels[name, index] = len(self.parts)
            for _ in range(rng.randint(0, 4)):
                self.statement()
            kind, later = rng.random(), (name, rng.randint(index + 1, count))
            if kind < 0.4:
                self.to(f"0f{0x80 + rng.randrange(16):02x}", later)
            elif kind < 0.6:  # dec byte [fuel]; jns back, perhaps into another loop
                self.to(f"{self.on_fuel(0xFE, 1)} 0f89", (name, rng.randint(0, index)))
            elif kind < 0.85 and callees:
                self.to("e8", (rng.choice(callees), 0))
            elif kind < 0.9:
                self.to("e9", later)
        self.labels[name, count] = len(self.parts)

    def code(self):
        starts = [0]
        for part in self.parts:
            starts.append(starts[-1] + (len(part) if isinstance(part, bytes) else 4))
        return b"".join(
            part if isinstance(part, bytes) else struct.pack("<i", starts[self.labels[part]] - end)
            for part, end in zip(self.parts, starts[1:], strict=True)
        )


def _on_fuel(opcode, field):
    return f"{opcode:02x}{field * 8 + 5:02x}{word(_FUEL)}"


def _on_fuel_through_fs(opcode, field):
    return f"64{opcode:02x}{field * 8 + 4:02x}25{word(0)}"


def program(seed, families=("integer", "x87", "sse", "packed"), left_out="", groups=None):
    """Two subroutines, of which one may call the other, and a main part that calls both.

    With `groups` of pieces to choose from, it is for the wide bench.
    """
    on_fuel = _on_fuel_through_fs if groups else _on_fuel
    groups = groups or [
        [piece for piece in _choices(families, left_out) if family(piece) == name]
        for name in families
    ]
    writer = _Writer(random.Random(seed), groups, on_fuel)
    writer.to(f"{on_fuel(0xC6, 0)}05 e9", ("main", 0))
    for name, callees in (("leaf", ()), ("inner", ("leaf",))):
        writer.routine(name, 3, callees)
        writer.parts.append(b"\xc3")
    writer.routine("main", 9, ("leaf", "inner"))
    return Piece(f"program {seed}", writer.code())
