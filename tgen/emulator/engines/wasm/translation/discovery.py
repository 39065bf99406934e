"""Finding the instructions of a function, by following every way on from its entry."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tgen.emulator.engines.wasm.code import BIT, FLAGS
from tgen.emulator.engines.wasm.emitter import Flow
from tgen.emulator.engines.wasm.span import Span
from tgen.emulator.engines.wasm.state import Dialect
from tgen.emulator.engines.wasm.translation.steps import Step, Steps

_PROLOGUE, _ALIGNMENT, _PADDING = 24, 16, ("nop", "int3")
_MOST_INSTRUCTIONS = 6000
"""What lies further on becomes another function, since compiling time grows faster than size."""
_FARTHEST_JUMP = 0x1_0000
"""A longer one leads to another function, or to code that the compiler set aside as unlikely."""
_CASES_UNLESS_CHECKED, _MOST_CASES = 8, 512


@dataclass
class Routine:
    """A way on that leads to no address in `steps` leads to another routine."""

    entry: int
    steps: dict[int, Step] = field(default_factory=dict)
    labels: set[int] = field(default_factory=set)
    """Where more than one way may arrive."""
    calls: dict[int, int] = field(default_factory=dict)
    """The target of each direct call."""
    loops: list[range] = field(default_factory=list)
    """What each branch backwards spans."""
    constants: dict[str, int] = field(default_factory=dict)
    """The address that `lea` was last seen to put in each register: a jump table's, perhaps."""
    cases: dict[int, list[int]] = field(default_factory=dict)
    """For each indirect jump, where it probably goes. The code checks that."""
    jumps_away: bool = False
    pending: list[int] = field(default_factory=list)
    """The ways on that are yet to be followed."""

    def repeats(self, at: int) -> bool:
        """Whether that probably lies in a loop."""
        return any(at in loop for loop in self.loops)


class Explorer:
    def __init__(
        self,
        span: Span,
        dialect: Dialect,
        word_at: Callable[[int], int],
        diversions: Mapping[int, int],
    ) -> None:
        """`word_at` gives 0 where there is no memory."""
        self.span, self.dialect, self._word_at = span, dialect, word_at
        self._step = Steps(span, dialect, diversions).at
        self._routines: dict[int, Routine] = {}
        self._flags_ignored: dict[int, bool] = {}

    def routine(self, entry: int, enough: int = _MOST_INSTRUCTIONS) -> Routine:
        """All of it, unless it has more than `enough` steps."""
        if (routine := self._routines.get(entry)) is None:
            self._routines[entry] = routine = Routine(entry, labels={entry}, pending=[entry])
        while routine.pending and len(routine.steps) <= enough:
            self._follow(routine, routine.pending.pop())
        return routine

    def leaf(self, entry: int, longest: int) -> Routine | None:
        """The routine, if it is so short and calls no other."""
        routine = self.routine(entry, 0)
        while routine.pending and not routine.calls and len(routine.steps) <= longest:
            self.routine(entry, len(routine.steps))
        is_leaf = 0 < len(routine.steps) <= longest and not (
            routine.calls or routine.cases or routine.jumps_away
        )
        return routine if is_leaf else None

    def stub(self, entry: int) -> Step | None:
        """The jump through a pointer that is all of a routine, as an import's is."""
        step = self._step(entry)
        if step and step.instruction.name.startswith("endbr"):
            step = self._step(step.end)
        if step and step.translation.flow is Flow.JUMP and step.target is None:
            return step
        return None

    def ignores_flags(self, entry: int) -> bool:
        """Whether a routine surely sets the flags before it could read them or pass them on."""
        if entry not in self._flags_ignored:
            self._flags_ignored[entry] = self._sets_flags_first(entry)
        return self._flags_ignored[entry]

    def _sets_flags_first(self, at: int) -> bool:
        for _ in range(_PROLOGUE):
            if self.span.volatile or (step := self._step(at)) is None:
                break
            at, (codes, flow), target, _ = step
            if len(codes) > 1 or any(code.lower(code.writes)[1] & FLAGS for code in codes):
                break
            if codes and codes[0].writes & BIT["kind"]:
                return True
            if flow is Flow.JUMP and target is not None:
                at = target
            elif flow is not Flow.NEXT:
                break
        return False

    def _follow(self, routine: Routine, at: int) -> None:
        steps, trail = routine.steps, []
        while at not in steps:
            if len(steps) >= _MOST_INSTRUCTIONS or (step := self._step(at)) is None:
                return
            steps[at] = step
            trail.append(step)
            end, (_, flow), target, instruction = step
            if flow is Flow.NEXT:
                if instruction.name == "lea":
                    base, address, index, _ = instruction.operands[1].place
                    if not (base or index):
                        routine.constants[instruction.operands[0].name] = address
            elif flow is Flow.CALL:
                if target is not None and target != end:
                    routine.calls[at] = target
                    if self._begins_function(end):  # so the call probably never returns
                        return
            else:
                targets = [] if target is None else [target]
                if flow is Flow.JUMP and target is None:
                    targets = routine.cases[at] = self._guess_cases(routine, trail)
                routine.labels.update(targets)
                near = [each for each in targets if abs(each - at) <= _FARTHEST_JUMP]
                routine.pending += near
                routine.jumps_away |= near != targets
                if flow is not Flow.BRANCH:
                    return
                if routine.entry <= targets[0] <= at:
                    routine.loops.append(range(targets[0], at))
            at = end
        routine.labels.add(at)

    def _begins_function(self, at: int) -> bool:
        """After padding, by the looks of it. 32-bit code pushes too often to tell."""
        if self.dialect.layout.bits == 32:
            return False
        while at % _ALIGNMENT and (step := self._step(at)) and step.instruction.name in _PADDING:
            at = step.end
        if at % _ALIGNMENT or (step := self._step(at)) is None:
            return False
        name, operands, *_ = step.instruction
        return name.startswith(("push", "endbr")) or (name == "sub" and operands[0].name == "sp")

    def _guess_cases(self, routine: Routine, trail: list[Step]) -> list[int]:
        """A `switch` compares its index with the last case, and then reads `table[index]`.

        Where a register leads to the table, the entries count from that address.
        """
        tables = [
            place
            for step in trail[-4:]
            for _, bits, _, _, place, _ in step.instruction.operands
            if place.index and bits == 8 << place.shift >= 32
            if not place.base or place.base in routine.constants
        ]
        if not tables:
            return []
        count, (base, start, _, shift) = _CASES_UNLESS_CHECKED, tables[-1]
        for name, operands, *_ in (step.instruction for step in trail[-10:]):
            if name in ("cmp", "and") and operands[1].kind == "number":
                count = min(operands[1].value + 1, _MOST_CASES)
        cases, origin = set(), routine.constants.get(base, 0)
        for index in range(count):
            entry = self._word_at(origin + start + (index << shift))
            case = origin + entry - (entry >> 31 << 32 if base else 0)
            if abs(case - trail[-1].end) > _FARTHEST_JUMP:
                break
            cases.add(case)
        return sorted(cases)
