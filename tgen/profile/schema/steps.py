"""The keys of a profile's steps. docs/steps.md explains them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    Discriminator,
    Field,
    PlainSerializer,
    PlainValidator,
    Tag,
    model_validator,
)

from tgen import limits
from tgen.emulator.cpu.conventions import Abi, Convention
from tgen.emulator.cpu.values import ResultType
from tgen.errors import InputError
from tgen.profile.expressions.tree import RESERVED, Expression, ExpressionError, suggest
from tgen.profile.schema.fields import (
    Argument,
    Flag,
    Formula,
    Int,
    Location,
    Table,
    to_formula,
    to_location,
)

STEP_KINDS = ("call", "sample", "start", "initializers", "write", "check", "value")


def _callee(value: object) -> int | str | Expression:
    """A plain name stays a text, since only the binary can say whether it is an export's."""
    location = to_location(value)
    if isinstance(location, str):
        with suppress(ExpressionError):
            expression = to_formula(location)
            if expression.kind == "number":
                return to_location(expression.number)
            if expression.kind != "name":
                return expression
    return location


def _spelling(callee: int | str | Expression) -> int | str:
    return str(callee) if isinstance(callee, Expression) else callee


def _start(value: object) -> bool | int | str:
    if value is False:
        raise ValueError("give true or a location. To run no start-up code, remove the step.")
    return value is True or to_location(value)


def _saved_name(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError("a name is made of letters, digits and _, and starts with no digit.")
    if name in RESERVED:
        raise ValueError(f"'{name}' already has a meaning in expressions. Choose another name.")
    return name


def _sizes(value: object) -> tuple[Expression, ...]:
    sizes = value if isinstance(value, list) else [value, value]
    if len(sizes) not in (2, 3):
        raise ValueError("give the side of a square, [along x, along y], or those and along z.")
    return tuple(map(to_formula, sizes))


def _step_kind(step: object) -> str:
    keys = step.model_fields_set if isinstance(step, BaseModel) else step
    if not isinstance(keys, dict | set):
        return "call"
    return next((kind for kind in STEP_KINDS if kind in keys), "call")


Callee = Annotated[int | str | Expression, PlainValidator(_callee), PlainSerializer(_spelling)]
SavedName = Annotated[str, AfterValidator(_saved_name)]
Register = Annotated[str, AfterValidator(str.lower)]


class _Step(Table):
    @classmethod
    def _advice(cls, key: str, known: list[str]) -> str:
        if key in STEP_KINDS:
            return "A step does one thing, so give it a step of its own."
        return suggest(key, {*known, *STEP_KINDS})


class _Calling(_Step):
    convention: Convention = "cdecl"
    this: Formula | None = None
    args: tuple[Argument, ...] = Field((), max_length=limits.CALL_ARGUMENTS)
    registers: dict[Register, Argument] = Field({})
    returns: Literal[ResultType, "u8", "i8", "u16", "i16"] = "ptr"
    returns_in: Register | None = None
    save: SavedName | None = None
    before: tuple["Step", ...] = Field((), max_length=limits.STEPS_BEFORE)
    """Run before each call of a loop, with its counters."""

    @property
    def counters(self) -> tuple[str, ...]:
        """The names that its loop gives to its expressions."""
        raise NotImplementedError

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.before and not self.counters:
            raise ValueError("before goes with repeat, until or sample. Write plain steps instead.")
        for step in self.before:
            is_plain_call = isinstance(step, Call) and not (step.counters or step.save)
            if not (is_plain_call or isinstance(step, Write)):
                raise ValueError("before takes writes, and calls with no loop and no save.")
        if self.convention == "thiscall" and self.this is None:
            raise ValueError("convention = \"thiscall\" needs the key 'this'.")
        if self.save and self.returns == "void":
            raise ValueError("a void call has no result to save.")
        return self

    def places(self, abi: Abi) -> tuple[list[str | int], int]:
        """Of `this` and the arguments, and the bytes that they take on the stack."""
        kinds = [each.passed_as for each in (self.this, *self.args) if each]
        return abi.places(self.effective_convention, kinds)

    @property
    def effective_convention(self) -> Convention:
        return "thiscall" if self.this and self.convention == "cdecl" else self.convention

    def check_registers(self, abi: Abi) -> None:
        taken, _ = self.places(abi)
        if self.returns_in:
            abi.check_result_register(self.returns_in, self.returns)
        for name, argument in self.registers.items():
            abi.check_argument_register(name, argument.passed_as, self.convention, taken)


class Call(_Calling):
    call: Callee
    repeat: Formula | None = None
    until: Formula | None = None

    @property
    def callee(self) -> int | str | Expression:
        return self.call

    @property
    def counters(self) -> tuple[str, ...]:
        return ("i",) if self.repeat or self.until else ()


def check_sample_size(sizes: Sequence[int]) -> None:
    if min(sizes) < 1 or math.prod(sizes) > limits.SAMPLES:
        shown = " × ".join(f"{size:,}" for size in sizes)
        raise InputError(f"it asks for {shown} samples. Give 1 to {limits.SAMPLES:,} in all.")


class Sample(_Calling):
    sample: Callee
    sizes: Annotated[
        tuple[Expression, ...],
        PlainValidator(_sizes),
        PlainSerializer(lambda sizes: [str(size) for size in sizes]),
    ] = Field(alias="size")

    @property
    def callee(self) -> int | str | Expression:
        return self.sample

    @property
    def counters(self) -> tuple[str, ...]:
        return ("i", "j", "k")[: len(self.sizes)]


class Start(_Step):
    start: Annotated[bool | int | str, PlainValidator(_start)]
    """True, or the location that a program runs to."""


class Initializers(_Step):
    initializers: tuple[Location, Location]
    skip: tuple[Location, ...] = ()
    skip_entries: tuple[Annotated[Int, Field(ge=0)], ...] = ()


class Write(_Step):
    write: Formula
    value: Argument


class Check(_Step):
    check: Formula
    equals: Formula
    message: str = "A check of the profile failed"
    warn: Flag = False
    exists: Flag = False
    """It tests whether the game has a world for this seed and these options."""


class Value(_Step):
    value: Formula
    save: SavedName


Step = Annotated[
    Annotated[Call, Tag("<call>")]
    | Annotated[Sample, Tag("<sample>")]
    | Annotated[Start, Tag("<start>")]
    | Annotated[Initializers, Tag("<initializers>")]
    | Annotated[Write, Tag("<write>")]
    | Annotated[Check, Tag("<check>")]
    | Annotated[Value, Tag("<value>")],
    Discriminator(lambda step: f"<{_step_kind(step)}>"),
]
Call.model_rebuild()
Sample.model_rebuild()
