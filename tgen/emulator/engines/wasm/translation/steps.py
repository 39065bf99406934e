"""One instruction at a time: decoding it, translating it, and remembering it by its bytes."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

from tgen.emulator.engines import decoding
from tgen.emulator.engines.protocol import Vector
from tgen.emulator.engines.wasm.decoder import Decoder, Instruction, Operand
from tgen.emulator.engines.wasm.emitter import PLACED, Flow, Translation
from tgen.emulator.engines.wasm.instructions.control import AIMED
from tgen.emulator.engines.wasm.instructions.table import stop, translate
from tgen.emulator.engines.wasm.span import Span
from tgen.emulator.engines.wasm.state import Dialect, Reason

_ANYWHERE = (Operand("number"),)
_NOTHING = Instruction("")
_USUAL_SIZES = (3, 2, 4, 1, 5, 7, 6, 8, 9, 10, 11)
_MOST_KNOWN = 1 << 15

_Known = tuple[Instruction, Translation, int | None]
"""With how far a direct jump or call goes."""


class Step(NamedTuple):
    end: int
    translation: Translation
    target: int | None = None
    """Of a direct jump or call."""
    instruction: Instruction = _NOTHING


@functools.lru_cache(8)
def _known_in(dialect: Dialect) -> dict[bytes, _Known]:
    return {}


class Steps:
    def __init__(self, span: Span, dialect: Dialect, diversions: Mapping[int, int]) -> None:
        """A diversion is a jump laid over the code."""
        self._span, self._dialect, self._diversions = span, dialect, diversions
        self._decoder, self._known = Decoder(dialect), _known_in(dialect)
        self._bits = dialect.layout.bits
        self._joins = not (dialect.careful or span.volatile or diversions)

    def at(self, at: int) -> Step | None:
        """None unless the whole instruction lies in the span."""
        start, data, _ = self._span
        if not 0 <= at - start < len(data):
            return None
        if at in self._diversions:
            return Step(at + 1, Translation((), Flow.JUMP), self._diversions[at])
        code = data[at - start : at - start + decoding.LONGEST].tobytes()
        if (found := self._look_up(code, at)) is None:
            return self._undecoded(code, at)
        if found[0].name in ("push", "pop") and self._joins:
            found = self._joined(found, code, at)
        instruction, translation, distance = found
        target = None if distance is None else (at + distance) % (1 << self._bits)
        return Step(at + instruction.size, translation, target, instruction)

    def _look_up(self, code: bytes, at: int) -> _Known | None:
        for size in _USUAL_SIZES:  # no instruction begins with another
            if found := self._known.get(code[:size]):
                return found
        if (instruction := self._decoder.decode(code, at)) is None:
            return None
        name, operands, _, size, _ = instruction
        distance = None
        if name in AIMED and operands[0].kind == "number":
            instruction, distance = instruction._replace(operands=_ANYWHERE), operands[0].value
        found = instruction, translate(instruction, self._dialect, at), distance
        is_placed = name in PLACED or found[1].flow is Flow.END or self._decoder.used_address
        if not is_placed:
            if len(self._known) >= _MOST_KNOWN:
                self._known.clear()
            self._known[code[:size]] = found
        return found

    def _joined(self, first: _Known, code: bytes, at: int) -> _Known:
        """A row of pushes or pops of registers is one step, which moves the stack pointer once."""
        name, registers, size = first[0].name, [], 0
        while (found := self._look_up(code[size:], at + size)) and found[0].name == name:
            (operand,) = found[0].operands
            if (operand.kind, operand.bits) != ("register", self._bits) or operand.name == "sp":
                break
            registers.append(operand)
            size += found[0].size
        if len(registers) < 2:
            return first
        row = Instruction(f"{name} several", tuple(registers), b"", size)
        return row, translate(row, self._dialect, at), None

    def _undecoded(self, code: bytes, at: int) -> Step | None:
        if self._span.cuts_short(at, self._bits):
            return None
        if decoding.decode(code, at, 1, self._bits):  # it is too new for Capstone
            return Step(at + len(code), stop(self._dialect, at, Reason.UNKNOWN))
        invalid = stop(self._dialect, at, Reason.EXCEPTION, Vector.INVALID_OPCODE)
        return Step(at + len(code), invalid)
