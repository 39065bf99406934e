"""The edges of a world: numbers, or expressions of the options and of what the boot made."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PlainSerializer, ValidatorFunctionWrapHandler, WrapValidator

from tgen.emulator.cpu.conventions import WINDOWS_32, Abi
from tgen.errors import InputError
from tgen.profile.expressions.operators import OPERATORS
from tgen.profile.expressions.tree import Expression, Number, Scope
from tgen.profile.schema.fields import Coordinate, to_formula
from tgen.terrain.rings import Bounds

ANYWHERE = (-(1 << 31), -(1 << 31), (1 << 31) - 1, (1 << 31) - 1)
_PLAIN = {*OPERATORS, "number", "and", "or", "if"}


def number_or_formula(value: object, as_number: ValidatorFunctionWrapHandler) -> Any:
    return to_formula(value) if isinstance(value, str) else as_number(value)


def written(edge: int | Expression) -> int | str:
    return edge if isinstance(edge, int) else str(edge)


if TYPE_CHECKING:
    Edge = int | Expression
else:
    Edge = Annotated[Coordinate, WrapValidator(number_or_formula), PlainSerializer(written)]


def needs_boot(edge: Edge, options: Collection[str]) -> bool:
    """Whether it uses more than options and arithmetic."""
    nodes = () if isinstance(edge, int) else edge.walk()
    return any(n.name not in options if n.kind == "name" else n.kind not in _PLAIN for n in nodes)


@dataclass
class Options:
    """The scope of edges that need no boot."""

    names: dict[str, Number]
    abi: Abi = WINDOWS_32

    def apply(self, function: str, *operands: Any) -> Number:
        raise InputError("they are needed before the guest runs, so use only options and numbers.")


def worked_out(edges: Sequence[Edge], scope: Scope) -> Bounds:
    def number(edge: Edge) -> int:
        if isinstance(edge, int):
            return edge
        edge.check_argument({name: isinstance(each, float) for name, each in scope.names.items()})
        if not -(1 << 31) <= (value := int(edge.evaluate(scope))) < 1 << 31:
            raise InputError("an edge does not fit in 32 bits.")
        return value

    x0, y0, x1, y1 = map(number, edges)
    return x0, y0, x1, y1
