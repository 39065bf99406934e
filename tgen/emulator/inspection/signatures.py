"""The C runtime's signatures, for decoding its calls in a trace."""

from pathlib import Path
from typing import Literal, NamedTuple

Passing = Literal["stack", "sse", "x87"]


class Signature(NamedTuple):
    parameters: tuple[tuple[str, str], ...]
    """Each one's name and kind, as for a shim. One called `this` is in ECX."""
    returns: str
    place: Passing = "stack"
    """Where floating-point arguments travel."""


_KINDS = {
    "i": "i32",
    "u": "u32",
    "p": "pointer",
    "s": "string",
    "w": "wide string",
    "q": "i64",
    "Q": "u64",
    "f": "f32",
    "d": "f64",
    "": "void",
}

_UNARY = "acos asin atan cbrt ceil cos cosh exp exp2 floor log log10 log2 rint round sin sinh sqrt"
_MATHS = dict.fromkeys(f"{_UNARY} tan tanh trunc".split(), "x") | dict.fromkeys(
    ("atan2", "copysign", "fmax", "fmin", "fmod", "hypot", "pow"), "ab"
)


def _read_table() -> dict[str, Signature]:
    signatures = {"_ftol": Signature((("x", "f64"),), "i64", "x87")}
    for line in Path(__file__).with_suffix(".txt").read_text("ascii").splitlines():
        if line.startswith("#"):
            continue
        shape, names = line.split("|")
        parameters, result = shape.split(">")
        for ending, text in (("A", "string"), ("W", "wide string")):
            kinds = _KINDS | {"t": text}
            typed = tuple((each[:-2], kinds[each[-1]]) for each in parameters.split())
            signature = Signature(typed, kinds[result.strip()])
            signatures |= dict.fromkeys(names.replace("*", ending).split(), signature)
    forms: tuple[tuple[str, str, Passing], ...] = (
        ("{}", "f64", "stack"),
        ("{}f", "f32", "stack"),
        ("_CI{}", "f64", "x87"),
        ("__libm_sse2_{}", "f64", "sse"),
        ("__libm_sse2_{}f", "f32", "sse"),
        ("_libm_sse2_{}_precise", "f64", "sse"),
    )
    for name, letters in _MATHS.items():
        for form, kind, place in forms:
            typed = tuple((letter, kind) for letter in letters)
            signatures[form.format(name)] = Signature(typed, kind, place)
    return signatures


SIGNATURES = _read_table()
