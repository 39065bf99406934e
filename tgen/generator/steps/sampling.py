"""The `sample` step: one function called for each column, by a loop inside the guest."""

import math
import struct
from collections.abc import Mapping, Sequence

import numpy as np

from tgen.emulator import FaultKind, GuestFault
from tgen.emulator.cpu.architecture import IP
from tgen.emulator.faults import no_float_result, stack_imbalance
from tgen.emulator.guest import AnyGuest
from tgen.emulator.memory.regions import round_up
from tgen.generator.steps.sample_code import (
    VALUE_AT,
    Assembler,
    Calling,
    Follows,
    LoopShape,
    Slot,
    State,
    Writing,
)
from tgen.generator.steps.sample_values import argument_values
from tgen.profile.expressions.operators import CASTS, TYPES
from tgen.profile.expressions.tree import Expression, Scope
from tgen.profile.schema.steps import Call, Sample, Write, check_sample_size

_ALIGNMENT = 16


class SampleLoop:
    """One step's loop. `functions` has an address or a pointer for each call, by its `id`."""

    def __init__(
        self, machine: AnyGuest, step: Sample, functions: Mapping[int, int | Expression]
    ) -> None:
        self._abi, self._word = machine.abi, machine.architecture.pointer_size
        self._assembler = Assembler(machine.architecture, machine.process.gate.spare_word)
        self.address = 0
        self._step = step
        self._slots: list[tuple[Slot, Expression]] = []
        self._sizes = [0] * len(Follows)
        before = [
            self._writing(each)
            if isinstance(each, Write)
            else self._calling(each, functions[id(each)])
            for each in step.before
            if isinstance(each, Write | Call)
        ]
        call = self._calling(step, functions[id(step)])
        # The loop counts by its place in the first three tables, so they cannot be empty.
        self._sizes[:3] = [size or 4 for size in self._sizes[:3]]
        result = TYPES.get(step.returns) or self._abi.code("ptr")
        width = 0 if step.returns == "void" else struct.calcsize(result)
        self._shape = LoopShape(before, call, self._sizes, width)
        self.size = round_up(len(self._assembler.loop(self._shape, 0)), _ALIGNMENT)
        """Of its code."""

    def _calling(self, step: Call | Sample, function: int | Expression) -> Calling:
        if isinstance(function, int) and self._word == 8:  # it may be too far for a plain call
            function = Expression("number", number=function)
        abi, arguments = self._abi, [step.this, *step.args] if step.this else step.args
        chosen, stack_bytes = step.places(abi)
        places = dict(zip(chosen, arguments, strict=True))
        places.update(step.registers.items())
        if isinstance(function, Expression):
            places[stack_bytes] = function
        usual = abi.floats_in if step.returns[0] == "f" else abi.architecture.general[0]
        return Calling(
            [self._slot(*each) for each in places.items()],
            stack_bytes,
            function if isinstance(function, int) else None,
            step.returns_in or usual,
        )

    def _writing(self, step: Write) -> Writing:
        slots, kind = [self._slot(0, step.write), self._slot(VALUE_AT, step.value)], step.value.kind
        return Writing(slots, struct.calcsize(TYPES[kind]) if kind in CASTS else slots[1].width)

    def _slot(self, place: str | int, argument: Expression) -> Slot:
        table, width = self._table_of(argument), self._abi.size_of(argument.passed_as)
        self._slots.append((slot := Slot(table, self._sizes[table], width, place), argument))
        self._sizes[table] += width
        return slot

    def _table_of(self, argument: Expression) -> Follows:
        used = [n for n, name in enumerate(self._step.counters) if name in argument.names]
        if len(used) > 1:
            return Follows.SEVERAL
        return Follows(used[0]) if used else Follows.NOTHING

    def place_at(self, address: int) -> bytes:
        self.address = address
        return self._assembler.loop(self._shape, address)

    def run(self, machine: AnyGuest, scope: Scope) -> int:
        """Gives the address of the results, on the guest's heap, with i fastest."""
        sizes = [int(size.evaluate(scope)) for size in self._step.sizes]
        check_sample_size(sizes)
        columns, rows, levels = (*sizes, 1)[:3]
        counts = [(1, 1, columns), (1, rows, 1), (levels, 1, 1), (levels, rows, columns), (1, 1, 1)]
        shapes = [(*counts[table], self._shape.record_sizes[table]) for table in Follows]
        lengths = [math.prod(shape) for shape in shapes]
        # A block of their own, so that a layout which reads past the results is a fault.
        results = machine.alloc(math.prod(sizes) * self._shape.result_width)
        header_size = State.SIZE * self._word
        state = machine.alloc(min(header_size + sum(lengths), (1 << 32) - 1))
        starts = [state + header_size + sum(lengths[:table]) for table in Follows]
        ends = [start + length for start, length in zip(starts, lengths, strict=True)]
        header = b"".join(map(machine.abi.pack, (*starts, *starts, *ends, results))).ljust(
            header_size, b"\0"
        )
        machine.write(state, header + self._tables(machine, scope, shapes))
        self._call(machine, state, starts)
        return results

    def _tables(self, machine: AnyGuest, scope: Scope, shapes: Sequence[tuple[int, ...]]) -> bytes:
        tables = [np.zeros(shape, np.uint8) for shape in shapes]
        axes = {
            name: np.arange(math.prod(shape[:3]), dtype=np.int64).reshape(shape[:3])
            for name, shape in zip(self._step.counters, shapes, strict=False)
        }
        for slot, argument in self._slots:
            values = argument_values(argument, scope, axes, machine.check_time)
            field = tables[slot.table][..., slot.offset : slot.offset + slot.width]
            field.view(values.dtype)[..., 0] = values
        return b"".join(table.tobytes() for table in tables)

    def _call(self, machine: AnyGuest, state: int, starts: list[int]) -> None:
        call = self._shape.call
        on_x87 = call.result_in == "st0"
        name = "that is sampled" if call.function is None else f"at {call.function:#x}"
        try:
            in_ax = {machine.architecture.general[0]: state}
            machine.call(self.address, state, registers=in_ax, returns="f64" if on_x87 else "u32")
        except GuestFault as fault:
            # An engine may refuse the loop's store from an empty x87 stack, and not run on.
            in_loop = fault.registers and 0 <= fault.registers[IP] - self.address < self.size
            if on_x87 and (fault.kind == FaultKind.BAD_RESULT or (fault.refused and in_loop)):
                raise no_float_result(name) from None
            records = [machine.read_pointer(state + n * self._word) for n in range(3)]
            place = (
                f"{counter} = {(records[n] - starts[n]) // self._shape.record_sizes[n]}"
                for n, counter in enumerate(self._step.counters)
            )
            fault.report += f"\nThe sample was that of {', '.join(place)}."
            raise
        expected = call.stack_bytes * machine.abi.rules(self._step.effective_convention).callee_pops
        if (popped := machine.abi.integer_result("i32", machine.registers)) != expected:
            raise stack_imbalance(name, popped, expected)


def add_loops(machine: AnyGuest, loops: Sequence[SampleLoop]) -> None:
    """Put their code in the machine, in one region."""
    if not loops:
        return
    address = machine.add_code(b"\xcc" * sum(loop.size for loop in loops), "sample loops")
    for loop in loops:
        machine.patch(address, loop.place_at(address))
        address += loop.size
