"""Running a profile's steps on a machine."""

import itertools
import logging
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

from tgen.emulator import BadAddressError, FaultKind, GuestFault, Machine
from tgen.emulator.cpu.conventions import Abi
from tgen.emulator.cpu.values import CODES, ResultType
from tgen.emulator.faults import bad_result, guest_fault
from tgen.emulator.guest import AnyGuest
from tgen.emulator.windows.loader import PeModule
from tgen.errors import InputError
from tgen.generator.steps.sampling import SampleLoop, add_loops
from tgen.profile.expressions.operators import TYPES, wrap
from tgen.profile.expressions.parser import parse
from tgen.profile.expressions.tree import READS, Expression, Number
from tgen.profile.locations import Binaries, has_finder
from tgen.profile.schema.steps import Call, Check, Initializers, Sample, Start, Step, Value, Write

log = logging.getLogger(__name__)


@contextmanager
def following(key: str) -> Iterator[None]:
    """Turn a value that cannot be worked out or reached into a fault that names its key."""
    try:
        yield
    except (BadAddressError, InputError) as error:
        raise bad_result(f"the profile's {key} failed: {error}") from None


@dataclass
class Runner:
    """A loaded binary, and the names that its steps have saved so far."""

    machine: AnyGuest
    binaries: Binaries
    names: dict[str, Number]
    warnings: dict[str, str] = field(default_factory=dict)
    """The first failure of each check that only warns."""
    after_step: Callable[[Step], object] | None = None
    _functions: dict[int, int | Expression] = field(default_factory=dict)
    _loops: dict[int, SampleLoop] = field(default_factory=dict)
    """Both by the `id` of their steps."""

    def prepare(self, calls: Iterable[tuple[str, Call | Sample, bool]]) -> None:
        """Find each function, and give the guest each `sample`'s loop, before the snapshot."""
        loops = {}
        for key, step, is_saved in calls:
            with following(key):
                self._functions[id(step)] = self._function(step, is_saved=is_saved)
            if isinstance(step, Sample):
                loops[id(step)] = SampleLoop(self.machine, step, self._functions)
        add_loops(self.machine, list(loops.values()))
        self._loops |= loops

    def run(self, section: str, steps: Sequence[Step], *, skip: int = 0) -> None:
        for number, step in enumerate(steps[skip:], skip + 1):
            key = f"{section}[{number}]"
            try:
                with following(key):
                    self._run(key, step)
            except GuestFault as fault:
                if key not in fault.cause:
                    fault.report += f"\nThe profile's step was {key}."
                raise
            if self.after_step:
                self.after_step(step)

    def _run(self, key: str, step: Step) -> None:
        match step:
            case Call():
                self._call_in_loop(key, step) if step.counters else self._call(step)
            case Sample():
                self._sample(step)
            case Start():
                self._start(step)
            case Initializers():
                self._initialize(step)
            case Write():
                self.machine.write(self.word(step.write), step.value.packed(self))
            case Check():
                self._check(key, step)
            case Value():
                self.names[step.save] = step.value.evaluate(self)

    def word(self, expression: Expression) -> int:
        return expression.word(self)

    def signed_word(self, expression: Expression) -> int:
        return int(wrap(f"i{self.abi.architecture.bits}", self.word(expression)))

    @property
    def abi(self) -> Abi:
        return self.machine.abi

    @property
    def loader(self) -> Machine:
        if not isinstance(self.machine, Machine):
            raise InputError("this needs a [binary], and the profile has a [dump].")
        return self.machine

    def locate(self, location: int | str) -> int:
        return (
            self.word(parse(location)) if has_finder(location) else self.binaries.locate(location)
        )

    def apply(self, function: str, *operands: Any) -> Number:
        machine = self.machine
        match function:
            case "alloc":
                return machine.alloc(*operands)
            case "store":
                address = machine.alloc(len(operands[0]))
                machine.write(address, operands[0])
                return address
            case "address":
                return self.binaries.locate(*operands)
            case "call":
                return int(machine.call(*operands))
            case "first_allocation":
                return machine.call(self.loader.runtime.export("tgen_first_allocation"))
            case "instance":
                return self.binaries.finder.instance(operands[0], machine)
            case "vtable" | "pattern" | "user_of":
                return int(getattr(self.binaries.finder, function)(*operands))
        code = TYPES.get(READS[function]) or self.abi.code("ptr")
        data = machine.read(self.abi.architecture.wrap(operands[0]), struct.calcsize(code))
        return cast(Number, struct.unpack(code, data)[0])

    def _function(self, step: Call | Sample, *, is_saved: bool) -> int | Expression:
        """Its address, or an expression for a pointer. An export wins over a saved name."""
        callee = step.callee
        if isinstance(callee, str) and is_saved and not self.binaries.exports(callee):
            return Expression("name", name=callee)
        return callee if isinstance(callee, Expression) else self.binaries.locate(callee)

    def _call(self, step: Call) -> None:
        function = self._functions[id(step)]
        address = function if isinstance(function, int) else self.word(function)
        this = self.word(step.this) if step.this else None
        is_narrow = step.returns not in ("void", "ptr", *CODES)
        result = self.machine.call(
            address,
            *(argument.argument(self) for argument in step.args),
            convention=step.convention,
            this=this,
            registers={name: each.argument(self) for name, each in step.registers.items()},
            returns=cast(ResultType, "u32" if is_narrow else step.returns),
            returns_in=step.returns_in,
        )
        if step.save:
            self.names[step.save] = wrap(step.returns, result) if is_narrow else result

    def _call_in_loop(self, key: str, step: Call) -> None:
        most = int(step.repeat.evaluate(self)) if step.repeat else None
        if most is not None and most < 0:
            raise InputError(f"repeat is {most}. Give a count from 0 up.")
        if step.save:
            self.names.setdefault(step.save, 0)
        calls = 0
        try:
            with self._counting(step):
                for calls in itertools.takewhile(lambda n: n != most, itertools.count()):
                    self.names["i"] = calls
                    self.machine.check_time()
                    if step.until and step.until.evaluate(self):
                        break
                    self.run(f"{key}.before", step.before)
                    self._call(step)
        except GuestFault as fault:
            if fault.kind == FaultKind.TIMEOUT:
                state = f"{key}.until was still false" if step.until else f"{key} was repeating"
                cause = f"{fault.cause} {state} after {calls:,} calls."
                fault.report, fault.cause = fault.report.replace(fault.cause, cause), cause
            raise

    def _sample(self, step: Sample) -> None:
        with self._counting(step):
            results = self._loops[id(step)].run(self.machine, self)
        if step.save:
            self.names[step.save] = results

    @contextmanager
    def _counting(self, step: Call | Sample) -> Iterator[None]:
        """A loop's counters hide saved names for its own step only."""
        hidden = {name: self.names[name] for name in step.counters if name in self.names}
        yield
        self.names.update((name, value) for name, value in hidden.items() if name != step.save)

    def _start(self, step: Start) -> None:
        self.loader.start(*self.binaries.used)
        if step.start is not True:
            assert isinstance(self.binaries.main, PeModule)
            self.loader.run_to(self.binaries.main, self.locate(step.start))

    def _initialize(self, step: Initializers) -> None:
        start, end = (self.locate(location) for location in step.initializers)
        if end < start or (end - start) % 4:
            raise InputError("initializers is [start, end] of a table of 4-byte pointers.")
        skip = {self.locate(target) for target in step.skip}
        skip_entries = set(step.skip_entries)
        for entry, slot in enumerate(range(start, end, 4)):
            if entry not in skip_entries:
                self.loader.run_initializers(slot, slot + 4, skip=skip)

    def _check(self, key: str, step: Check) -> None:
        try:
            found, wanted = self.word(step.check), self.word(step.equals)
            if found == wanted:
                return
            if step.exists and not step.warn:
                raise guest_fault(FaultKind.NO_SUCH_WORLD, f"{step.message.rstrip('.')}.")
            detail = f"found {found:#x}, expected {wanted:#x}"
        except BadAddressError:
            detail = "it reads memory that is not there"
        message = f"{step.message.rstrip('.')} ({key}: {detail})."
        if not step.warn:
            raise bad_result(message)
        if key not in self.warnings:
            self.warnings[key] = message
            log.warning(message)
