"""WebAssembly text in shorthand, and statements that know which variables they touch.

In the shorthand, an operation with no type is `i32`'s, a variable's name reads it, `7` is an `i32`
constant, and `#7` is left as 7 for lanes and other immediates:

    (add ax 4)    is    (i32.add (local.get $ax) (i32.const 4))

In a wide statement those operations and constants are `i64`'s, as are the variables in `SIZED`, so
one text serves both widths. `7I` is always an `i32` and `7L` an `i64`, and `to_i32`, `from_i32` and
`to_i64` convert where the width calls for it.

A load of the guest's memory has the word `guest`, which keeps it even if nothing reads its value,
since it may fault.

An instruction defines every view of what it writes: each flag, each width of an XMM register. Only
the statements whose variables are read later are kept.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from tgen.emulator.engines.wasm.addresses import Linear
from tgen.emulator.engines.wasm.layout import Layout
from tgen.emulator.engines.wasm.state import GENERAL

STACK = tuple(f"st{n}" for n in range(8))
VECTORS = tuple(f"xmm{n}" for n in range(16))
UPPER_HALVES = tuple(f"ymm{n}" for n in range(16))
REGISTERS = tuple(name for name in GENERAL if name != "sp")
WORDS = ("kind", "uppers", "fcw", "fsw", "top", "tags")
SIZED = ("a", "b", "r", "n", "t")
_WITH_VIEWS = (*VECTORS, "xa", "xb")

_TYPES = {  # "address" is as wide as the guest's addresses, and "linear" as linear ones
    **dict.fromkeys((*STACK, *VECTORS, *UPPER_HALVES), "v128"),
    **dict.fromkeys(REGISTERS, "address"),
    **dict.fromkeys(WORDS, "i32"),
    **dict.fromkeys(("fa", "fb"), "i64"),
    # Views: the low double and single, and vectors that are right only above each of those.
    **{f"{name}_{view}": view for name in _WITH_VIEWS for view in ("f64", "f32")},
    **{f"{name}_above_{view}": "v128" for name in _WITH_VIEWS for view in ("f64", "f32")},
    **{f"{name}_linear": "linear" for name in REGISTERS},
    # Views: the flags, the conditions that take two of them, and bounds that follow from fcw.
    **dict.fromkeys(("cf", "pf", "af", "zf", "sf", "of", "be", "less", "le", "usual"), "i32"),
    "ceiling": "f64",
    # The parameters.
    "sp": "linear",
    "depth": "i32",
    "next": "address",
    # Temporaries.
    **dict.fromkeys((*SIZED, "carry", "taken", "label", "eflags"), "i32"),
    **dict.fromkeys(("back", "stride"), "address"),
    **{f"at{n}": "linear" for n in range(4)},
    **dict.fromkeys(("q1", "q2", "q3"), "i64"),
    **dict.fromkeys(("s1", "s2", "s3"), "f32"),
    **dict.fromkeys(("d1", "d2", "d3"), "f64"),
    **dict.fromkeys(("v1", "v2", "v3", "v4", "v5", "xa", "xb"), "v128"),
    **{f"lane{n}": "v128" for n in range(4)},
    **{f"mm{n}": "v128" for n in range(8)},
}
BIT = {name: 1 << index for index, name in enumerate(_TYPES)}


def mask(names: Iterable[str]) -> int:
    return sum(BIT[name] for name in names)


def type_of(name: str, layout: Layout) -> str:
    kind = _TYPES[name]
    return {"address": f"i{layout.bits}", "linear": f"i{layout.linear_bits}"}.get(kind, kind)


def declared(variables: int, layout: Layout) -> str:
    """As the locals of a function."""
    found = (text for bit, text in _declarations(layout.kind) if bit & variables)
    return f"(local $spare i64) {' '.join(found)}"


@functools.cache
def _declarations(layout: Layout) -> list[tuple[int, str]]:
    found = [(bit, f"(local ${name} {type_of(name, layout)})") for name, bit in BIT.items()]
    return found + [(BIT[name], f"(local ${name}64 i64)") for name in SIZED]


SAVED = mask((*STACK, *VECTORS, *UPPER_HALVES, *REGISTERS, *WORDS, "fa", "fb"))
"""The variables that rest in the state between functions."""
FLAGS = mask(("kind", "fa", "fb", "cf", "pf", "af", "zf", "sf", "of", "be", "less", "le"))
ZEROS = "(v128.const i64x2 #0 #0)"
RARELY = '(@metadata.code.branch_hint "\\00")'

_WHOLE_WORDS = {"if", "then", "else", "block", "loop", "select", "return", "result", "param"}
_WHOLE_WORDS |= {"call", "call_indirect", "return_call", "return_call_indirect", "type", "local"}
_WHOLE_WORDS |= {"br", "br_if", "unreachable", "drop", "func", "export"}


class _Words(dict[str, str]):
    def __init__(self, kind: str, conversions: dict[str, str]) -> None:
        self._kind = kind
        self.update({"(set": "(local.set", "guest": ""} | conversions)
        for name in BIT:
            self[f"${name}"] = f"${name}64" if kind == "i64" and name in SIZED else f"${name}"
            self[name] = f"(local.get {self[f'${name}']})"

    def __missing__(self, word: str) -> str:
        if word[0] in "-0123456789":  # too many to remember
            kind = _SUFFIXES.get(word[-1])
            return f"({kind}.const {word[:-1]})" if kind else f"({self._kind}.const {word})"
        if word[0] == "#":
            return word[1:]
        if word[0] == "(" and "." not in word and word[1:] not in _WHOLE_WORDS:
            return self.setdefault(word, f"({self._kind}.{word[1:]}")
        return self.setdefault(word, word) if word[0] in "()" else word


_SUFFIXES = {"I": "i32", "L": "i64"}
_WRAP, _EXTEND = "(i32.wrap_i64", "(i64.extend_i32_u"
_LONG_FORMS = (
    _Words("i32", {"(to_i32": "(nop", "(from_i32": "(nop", "(to_i64": _EXTEND}).__getitem__,
    _Words("i64", {"(to_i32": _WRAP, "(from_i32": _EXTEND, "(to_i64": "(nop"}).__getitem__,
)
_SET_BITS = {f"${name}": bit for name, bit in BIT.items()}


def _split(text: str) -> list[str]:
    return text.replace(")", " )").split()


def expand(text: str, wide: bool = False) -> str:
    return " ".join(map(_LONG_FORMS[wide], _split(text)))


class Statement(NamedTuple):
    text: str
    reads: int
    writes: int
    kills: int
    """What it always writes."""
    needed: bool
    """Whether it runs even if nothing reads what it writes."""


@functools.lru_cache(1 << 15)
def let(name: str, value: str | int, wide: bool = False) -> Statement:
    words, long_form = _split(f"{value}"), _LONG_FORMS[wide]
    text = f"{' '.join(map(long_form, words))} local.set {long_form('$' + name)}"
    reads = sum(map(BIT.__getitem__, BIT.keys() & words))
    return Statement(text, reads, BIT[name], BIT[name], "guest" in words)


@functools.lru_cache(1 << 14)
def do(effect: str, wide: bool = False) -> Statement:
    """It may hold `(set $name value)`, under conditions too."""
    words = _split(effect)
    reads = sum(map(BIT.__getitem__, BIT.keys() & words))
    writes = sum(map(_SET_BITS.__getitem__, _SET_BITS.keys() & words))
    return Statement(" ".join(map(_LONG_FORMS[wide], words)), reads, writes, 0, True)


class StackUse(NamedTuple):
    """What an instruction does to the x87 stack. The masks have a bit for each ST(n) before it."""

    reads: int = 0
    fills: int = 0
    pushes: int = 0
    """Negative for pops."""


class Code:
    """Statements that run in a row."""

    __slots__ = ("_lowered", "changes", "pushed", "stack", "statements", "stores", "uses", "writes")

    def __init__(self, *statements: Statement) -> None:
        self.statements = statements
        self.writes = self.uses = 0
        for each in statements:
            self.writes |= each.writes
            self.uses |= each.writes | each.reads
        self.changes = self.writes & SAVED
        """The variables that differ from the state afterwards."""
        self.stores: tuple[Linear, ...] = ()
        self.pushed: int | None = None
        """By how much it lowers the stack pointer, if that is a constant."""
        self.stack: StackUse | None = None
        self._lowered: dict[int, tuple[str, int, int]] = {}

    @property
    def may_store(self) -> bool:
        """Whether it may write to the guest's memory."""
        return bool(self.stores) or any("store" in each.text for each in self.statements)

    def lower(self, live: int) -> tuple[str, int, int]:
        """Given the variables read later: the text, those read from here on, and those named."""
        wanted = live & self.writes
        if (known := self._lowered.get(wanted)) is None:
            kept, before, named = [], wanted, 0
            for text, reads, writes, kills, needed in reversed(self.statements):
                if needed or writes & before:
                    kept.append(text)
                    before = before & ~kills | reads
                    named |= reads | writes
            known = self._lowered[wanted] = ("\n".join(reversed(kept)), before, named)
        return known[0], live ^ wanted | known[1], known[2]
