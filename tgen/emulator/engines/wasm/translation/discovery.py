"""Finding the instructions of a function, by following every way on from its entry."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tgen.emulator.engines import decoding
from tgen.emulator.engines.protocol import Vector
from tgen.emulator.engines.wasm.code import BIT, FLAGS
from tgen.emulator.engines.wasm.decoder import Decoder, Instruction, Operand
from tgen.emulator.engines.wasm.emitter import Flow, Translation
from tgen.emulator.engines.wasm.instructions.control import AIMED
from tgen.emulator.engines.wasm.instructions.table import stop, translate
from tgen.emulator.engines.wasm.span import Span
from tgen.emulator.engines.wasm.state import Dialect, Reason

_ANYWHERE = (Operand("number"),)
_PROLOGUE = 24
_MOST_INSTRUCTIONS = 6000
"""What lies further on becomes another function, since compiling time grows faster than size."""
_CASES_UNLESS_CHECKED, _MOST_CASES, _FARTHEST_CASE = 8, 512, 0x1_0000


class Step(NamedTuple):
    end: int
    translation: Translation
    target: int | None = None
    """Of a direct jump or call."""


@dataclass
class Routine:
    """A way on that leads to no address in `steps` leads to another routine."""

    entry: int
    steps: dict[int, Step] = field(default_factory=dict)
    labels: set[int] = field(default_factory=set)
    """Where more than one way may arrive."""
    callees: list[int] = field(default_factory=list)
    constants: dict[str, int] = field(default_factory=dict)
    """The address that `lea` was last seen to put in each register: a jump table's, perhaps."""
    cases: dict[int, list[int]] = field(default_factory=dict)
    """For each indirect jump, where it probably goes. The code checks that."""


class Explorer:
    def __init__(
        self,
        span: Span,
        dialect: Dialect,
        word_at: Callable[[int], int],
        diversions: Mapping[int, int],
    ) -> None:
        """`word_at` gives 0 where there is no memory. A diversion is a jump laid over the code."""
        self._diversions = diversions
        self.span, self.dialect, self._word_at = span, dialect, word_at
        self._decoder = Decoder(dialect)
        self._decoded: dict[int, Instruction] = {}
        self._routines: dict[int, Routine] = {}
        self._flags_ignored: dict[int, bool] = {}

    def routine(self, entry: int) -> Routine:
        if entry not in self._routines:
            self._routines[entry] = routine = Routine(entry, labels={entry})
            pending = [entry]
            while pending:
                self._follow(routine, pending.pop(), pending)
        return self._routines[entry]

    def ignores_flags(self, entry: int) -> bool:
        """Whether a routine surely sets the flags before it could read them or pass them on."""
        if entry not in self._flags_ignored:
            self._flags_ignored[entry] = self._sets_flags_first(entry)
        return self._flags_ignored[entry]

    def _sets_flags_first(self, at: int) -> bool:
        for _ in range(_PROLOGUE):
            if self.span.volatile or (step := self._step(at)) is None:
                break
            at, (codes, flow), target = step
            if len(codes) > 1 or any(code.lower(code.writes)[1] & FLAGS for code in codes):
                break
            if codes and codes[0].writes & BIT["kind"]:
                return True
            if flow is Flow.JUMP and target is not None:
                at = target
            elif flow is not Flow.NEXT:
                break
        return False

    def _follow(self, routine: Routine, at: int, pending: list[int]) -> None:
        steps, trail = routine.steps, []
        while at not in steps:
            if len(steps) >= _MOST_INSTRUCTIONS or (step := self._step(at)) is None:
                return
            steps[at] = step
            trail.append(at)
            end, (_, flow), target = step
            if (found := self._decoded.get(at)) and found.name == "lea":
                register, (base, address, index, _) = found.operands[0], found.operands[1].place
                if not (base or index):
                    routine.constants[register.name] = address
            elif flow is Flow.CALL:
                if target is not None and target != end:
                    routine.callees.append(target)
            elif flow is not Flow.NEXT:
                targets = [] if target is None else [target]
                if flow is Flow.JUMP and target is None:
                    targets = routine.cases[at] = self._guess_cases(routine, trail)
                routine.labels.update(targets)
                pending += targets
                if flow is not Flow.BRANCH:
                    return
            at = end
        routine.labels.add(at)

    def _step(self, at: int) -> Step | None:
        """None unless the whole instruction lies in the span."""
        span, bits = self.span, self.dialect.layout.bits
        if at in self._diversions and span.start <= at < span.end:
            return Step(at + 1, Translation((), Flow.JUMP), self._diversions[at])
        if not span.start <= at < span.end:
            return None
        if (found := self._decoder.decode(span.read(at, at + decoding.LONGEST), at)) is None:
            if span.cuts_short(at, bits):
                return None
            end = min(at + decoding.LONGEST, span.end)
            if decoding.decode(span.read(at, end), at, 1, bits):  # too new for Capstone
                return Step(end, stop(self.dialect, at, Reason.UNKNOWN))
            return Step(end, stop(self.dialect, at, Reason.EXCEPTION, Vector.INVALID_OPCODE))
        self._decoded[at], target = found, None
        if found.name in AIMED and found.operands[0].kind == "number":
            target = (at + found.operands[0].value) % (1 << bits)
            found = found._replace(operands=_ANYWHERE)
        return Step(at + found.size, translate(found, self.dialect, at), target)

    def _guess_cases(self, routine: Routine, trail: list[int]) -> list[int]:
        """A `switch` compares its index with the last case, and then reads `table[index]`.

        Where a register leads to the table, the entries count from that address.
        """
        instructions = [self._decoded[at] for at in trail[-10:]]
        tables = [
            place
            for instruction in instructions[-4:]
            for _, bits, _, _, place, _ in instruction.operands
            if place.index and bits == 8 << place.shift >= 32
            if not place.base or place.base in routine.constants
        ]
        if not tables:
            return []
        count, (base, start, _, shift) = _CASES_UNLESS_CHECKED, tables[-1]
        for name, operands, *_ in instructions:
            if name in ("cmp", "and") and operands[1].kind == "number":
                count = min(operands[1].value + 1, _MOST_CASES)
        cases, origin = set(), routine.constants.get(base, 0)
        for index in range(count):
            entry = self._word_at(origin + start + (index << shift))
            case = origin + entry - (entry >> 31 << 32 if base else 0)
            if abs(case - trail[-1]) > _FARTHEST_CASE:
                break
            cases.add(case)
        return sorted(cases)
