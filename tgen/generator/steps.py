"""Running a profile's steps on a machine."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from tgen.emulator import BadAddressError, FaultKind, Float32, GuestFault, Int64, Machine
from tgen.emulator.abi import Argument, pack
from tgen.errors import InputError
from tgen.generator.expressions import Expression, Number
from tgen.generator.locations import Binaries
from tgen.generator.schema import Call, Check, Initializers, Start, Step, Value, Write

log = logging.getLogger(__name__)


def bad_result(detail: str) -> GuestFault:
    return GuestFault(FaultKind.BAD_RESULT, f"Bad result: {detail}")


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

    machine: Machine
    binaries: Binaries
    names: dict[str, Number]
    warnings: dict[str, str] = field(default_factory=dict)
    """The first failure of each check that only warns."""

    def run(self, section: str, steps: Sequence[Step]) -> None:
        for number, step in enumerate(steps, 1):
            key = f"{section}[{number}]"
            with following(key):
                match step:
                    case Call():
                        self._call(step)
                    case Start():
                        self._start(step)
                    case Initializers():
                        self._initialize(step)
                    case Write():
                        self.machine.write(self.word(step.write), pack(self._argument(step.value)))
                    case Check():
                        self._check(key, step)
                    case Value():
                        self.names[step.save] = step.value.evaluate(self)

    def word(self, expression: Expression) -> int:
        """The low 32 bits of a value, as C keeps them."""
        return int(expression.evaluate(self)) % (1 << 32)

    def apply(self, function: str, *operands: int) -> int:
        if function == "u32":
            return self.machine.read_u32(operands[0] % (1 << 32))
        if function == "alloc":
            return self.machine.alloc(*operands)
        if function == "address":
            return self.binaries.locate(*operands)
        return self.machine.call(self.machine.runtime.export("tgen_first_allocation"))

    def _argument(self, expression: Expression) -> Argument:
        match expression.kind:
            case "f32":
                return Float32(float(expression.evaluate(self)))
            case "f64":
                return float(expression.evaluate(self))
            case "i64":
                return Int64(int(expression.evaluate(self)) % (1 << 64))
        return self.word(expression)

    def _call(self, step: Call) -> None:
        this = self.word(step.this) if step.this else None
        result = self.machine.call(
            self.binaries.locate(step.call),
            *map(self._argument, step.args),
            convention=step.convention,
            this=this,
            returns=step.returns,
        )
        if step.save:
            self.names[step.save] = result

    def _start(self, step: Start) -> None:
        self.machine.start(*self.binaries.used)
        if step.start is not True:
            self.machine.run_to(self.binaries.main, self.binaries.locate(step.start))

    def _initialize(self, step: Initializers) -> None:
        start, end = (self.binaries.locate(location) for location in step.initializers)
        if end < start or (end - start) % 4:
            raise InputError("initializers is [start, end] of a table of 4-byte pointers.")
        skip = {self.binaries.locate(target) for target in step.skip}
        skip_entries = set(step.skip_entries)
        for entry, slot in enumerate(range(start, end, 4)):
            if entry not in skip_entries:
                self.machine.run_initializers(slot, slot + 4, skip=skip)

    def _check(self, key: str, step: Check) -> None:
        try:
            found, wanted = self.word(step.check), self.word(step.equals)
            if found == wanted:
                return
            detail = f"found {found:#x}, expected {wanted:#x}"
        except BadAddressError:
            detail = "it reads memory that is not there"
        message = f"{step.message.rstrip('.')} ({key}: {detail})."
        if not step.warn:
            raise bad_result(message)
        if key not in self.warnings:
            self.warnings[key] = message
            log.warning(message)
