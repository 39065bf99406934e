"""WebAssembly text in shorthand, and statements that know which variables they touch.

In the shorthand, an operation with no type is `i32`'s, a variable's name reads it, `7` is an `i32`
constant, `7L` an `i64` one, and `#7` is left as 7 for lanes and other immediates:

    (add eax 4)    is    (i32.add (local.get $eax) (i32.const 4))

A load of the guest's memory has the word `guest`, which keeps it even if nothing reads its value,
since it may fault.

An instruction defines every view of what it writes: each flag, each width of an XMM register. Only
the statements whose variables are read later are kept.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from tgen.emulator.engines.wasm.state import GENERAL

STACK = tuple(f"st{n}" for n in range(8))
VECTORS = tuple(f"xmm{n}" for n in range(8))
WORDS = (*(name for name in GENERAL if name != "esp"), "kind", "fa", "fb")
X87_WORDS = ("fcw", "fsw", "top", "tags")

TYPES = {
    **dict.fromkeys((*STACK, *VECTORS), "v128"),
    **dict.fromkeys((*WORDS, *X87_WORDS), "i32"),
    # Views: the low double and single, and vectors that are right only above each of those.
    **{f"{name}_{view}": view for name in VECTORS for view in ("f64", "f32")},
    **{f"{name}_above_{view}": "v128" for name in VECTORS for view in ("f64", "f32")},
    # Views: the flags, the conditions that take two of them, and bounds that follow from fcw.
    **dict.fromkeys(("cf", "pf", "af", "zf", "sf", "of", "be", "less", "le", "usual"), "i32"),
    "ceiling": "f64",
    # The parameters.
    **dict.fromkeys(("esp", "depth", "next"), "i32"),
    # Temporaries.
    **dict.fromkeys(("a", "b", "r", "n", "t", "p", "back", "taken", "label", "eflags"), "i32"),
    **dict.fromkeys(("q1", "q2"), "i64"),
    **dict.fromkeys(("s1", "s2", "s3"), "f32"),
    **dict.fromkeys(("d1", "d2", "d3"), "f64"),
    **dict.fromkeys(("v1", "v2", "v3", "v4", "v5"), "v128"),
    **{f"mm{n}": "v128" for n in range(8)},
}
BIT = {name: 1 << index for index, name in enumerate(TYPES)}


def mask(names: Iterable[str]) -> int:
    return sum(BIT[name] for name in names)


SAVED = mask((*STACK, *VECTORS, *WORDS, *X87_WORDS))
"""The variables that rest in the state between functions."""
FLAGS = mask(("kind", "fa", "fb", "cf", "pf", "af", "zf", "sf", "of", "be", "less", "le"))
ZEROS = "(v128.const i64x2 #0 #0)"
RARELY = '(@metadata.code.branch_hint "\\00")'

_WHOLE_WORDS = {"if", "then", "else", "block", "loop", "select", "return", "result", "param"}
_WHOLE_WORDS |= {"call", "call_indirect", "return_call", "return_call_indirect", "type", "local"}
_WHOLE_WORDS |= {"br", "br_if", "unreachable", "drop", "func", "export"}


class _Words(dict[str, str]):
    def __missing__(self, word: str) -> str:
        if word[0] in "-0123456789":  # too many to remember
            return f"(i64.const {word[:-1]})" if word[-1] == "L" else f"(i32.const {word})"
        if word[0] == "#":
            return word[1:]
        if word[0] == "(" and "." not in word and word[1:] not in _WHOLE_WORDS:
            return self.setdefault(word, f"(i32.{word[1:]}")
        return self.setdefault(word, word) if word[0] in "()" else word


_LONG_FORMS = _Words({name: f"(local.get ${name})" for name in TYPES})
_LONG_FORMS.update({"(set": "(local.set", "guest": ""})
_SET_BITS = {f"${name}": bit for name, bit in BIT.items()}


def _split(text: str) -> list[str]:
    return text.replace(")", " )").split()


def expand(text: str) -> str:
    return " ".join(map(_LONG_FORMS.__getitem__, _split(text)))


class Statement(NamedTuple):
    text: str
    reads: int
    writes: int
    kills: int
    """What it always writes."""
    needed: bool
    """Whether it runs even if nothing reads what it writes."""


@functools.lru_cache(1 << 15)
def let(name: str, value: str | int) -> Statement:
    words = _split(f"{value}")
    text = " ".join(map(_LONG_FORMS.__getitem__, words))
    reads = sum(map(BIT.__getitem__, BIT.keys() & words))
    return Statement(f"{text} local.set ${name}", reads, BIT[name], BIT[name], "guest" in words)


@functools.lru_cache(1 << 14)
def do(effect: str) -> Statement:
    """It may hold `(set $name value)`, under conditions too."""
    words = _split(effect)
    reads = sum(map(BIT.__getitem__, BIT.keys() & words))
    writes = sum(map(_SET_BITS.__getitem__, _SET_BITS.keys() & words))
    return Statement(" ".join(map(_LONG_FORMS.__getitem__, words)), reads, writes, 0, True)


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
        self.stores: tuple[Place, ...] = ()
        self.pushed: int | None = None
        """By how much it lowers ESP, if that is a constant."""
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


class Place(NamedTuple):
    """A guest address: the sum of some registers and a constant."""

    registers: str = ""
    """As an expression."""
    displacement: int = 0

    def __str__(self) -> str:
        if self.registers and self.displacement:
            return f"(add {self.registers} {self.displacement})"
        return self.registers or str(self.displacement)
