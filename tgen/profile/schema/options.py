"""A profile's `[options]`: what its user may choose about a world, besides the seed."""

import math
import numbers
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Self

from pydantic import Field, PlainValidator, model_validator

from tgen import limits
from tgen.errors import InputError
from tgen.profile.expressions.tree import Number, suggest
from tgen.profile.schema.fields import Table

OptionValue = int | float | str
"""A number, or the name of a choice."""

_LEAST_WORD, _MOST_WORD = -(1 << 31), (1 << 31) - 1


def _number(value: object) -> Number:
    if isinstance(value, dict):
        raise ValueError('give a number. A name with a dot needs quotes, as in "1.18" = 22.')
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("give a number, without quotes.")
    # So that JSON and JavaScript carry every value exactly.
    if not abs(value) <= limits.OPTION_MAGNITUDE:
        raise ValueError(f"give a number within {limits.OPTION_MAGNITUDE:,} of 0.")
    return value


def _number_or_name(value: object) -> OptionValue:
    return value if isinstance(value, str) else _number(value)


Bound = Annotated[Number, PlainValidator(_number)]


class Option(Table):
    """A number from `min` to `max`, or one of `choices`, each a name that stands for a number."""

    default: Annotated[OptionValue, PlainValidator(_number_or_name)]
    min: Bound | None = None
    max: Bound | None = None
    choices: dict[str, Bound] = Field({}, max_length=limits.OPTION_CHOICES)
    description: str = ""

    @property
    def fractional(self) -> bool:
        """Whether it holds a float, as it does if any of its numbers is written as one."""
        written = (self.default, self.min, self.max, *self.choices.values())
        return any(isinstance(each, float) for each in written)

    @property
    def range(self) -> tuple[Number, Number]:
        """The least and the greatest number allowed, for an option without choices."""
        widest = limits.OPTION_MAGNITUDE
        least, most = (-widest, widest) if self.fractional else (_LEAST_WORD, _MOST_WORD)
        return least if self.min is None else self.min, most if self.max is None else self.max

    def accept(self, given: object) -> OptionValue:
        """The one spelling of a value, given as a number or as text."""
        if self.choices:
            by_case = {name.lower(): name for name in self.choices}
            text = str(given).strip()
            if text in self.choices or text.lower() in by_case:
                return text if text in self.choices else by_case[text.lower()]
            raise InputError(f"{text[:60]!r} is not a choice. {suggest(text, self.choices)}")
        (least, most), number = self.range, _read_number(given)
        if not (least <= number <= most and (self.fractional or number == int(number))):
            kind = "a number" if self.fractional else "a whole number"
            shown = "that" if isinstance(given, int) and abs(given) >> 64 else f"{given!r:.60}"
            raise InputError(f"give {kind} from {least} to {most}, not {shown}.")
        return float(number) + 0.0 if self.fractional else int(number)  # -0.0 becomes 0.0

    def number(self, value: OptionValue) -> Number:
        """What an accepted value is in expressions."""
        number = self.choices[value] if isinstance(value, str) else value
        return float(number) if self.fractional else number

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.choices and (self.min, self.max) != (None, None):
            raise ValueError("give choices, or min and max, but not both.")
        if isinstance(self.default, str) != bool(self.choices):
            raise ValueError("the default is a number, or with choices the name of one in quotes.")
        if self.range[0] > self.range[1]:
            raise ValueError("min is greater than max.")
        try:
            self.accept(self.default)
        except InputError as error:
            raise ValueError(f"its default is not allowed: {error}") from None
        return self


def choose(
    declared: Mapping[str, Option], given: Mapping[str, object], profile: str
) -> dict[str, OptionValue]:
    """Every option's value: the one given, else its default."""
    for name in given:
        if name not in declared:
            advice = suggest(str(name), declared) if declared else "It has none."
            raise InputError(f"The profile {profile} has no option {name!r:.60}. {advice}")
    values = {}
    for name, option in declared.items():
        try:
            values[name] = option.accept(given.get(name, option.default))
        except InputError as error:
            raise InputError(f"Option {name}: {error}") from None
    return values


def _read_number(given: object) -> Number:
    """NaN, which no range holds, for what is no number."""
    if isinstance(given, str):
        with suppress(ValueError):
            return int(given, 16) if "x" in given.lower() else float(given)
    elif isinstance(given, numbers.Real) and not isinstance(given, bool):
        return int(given) if isinstance(given, numbers.Integral) else float(given)
    return math.nan
