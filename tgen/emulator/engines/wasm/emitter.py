"""What the translation of one instruction is written with: operands, memory, and ways out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import NamedTuple

from tgen.emulator.engines.wasm.code import (
    RARELY,
    SAVED,
    Code,
    Place,
    StackUse,
    Statement,
    do,
    let,
)
from tgen.emulator.engines.wasm.decoder import Operand
from tgen.emulator.engines.wasm.state import DIRTY, GUEST, PROTECTION, Dialect, Reason, offset, poke
from tgen.emulator.memory.regions import LOWEST_ADDRESS, Protection

SPILL = Code()
"""Stands for saving to the state whichever variables differ from it."""
SPILL_BUT_FLAGS = Code()
"""The same before code that sets the flags without reading them."""
RELOAD = Code()
"""Stands for loading every variable from the state."""

_LOADS = {8: "load8_u", 16: "load16_u", 32: "load", 64: "i64.load", 128: "v128.load"}
_STORES = {8: "store8", 16: "store16", 32: "store", 64: "i64.store", 128: "v128.store"}


class Flow(Enum):
    """Where an instruction leads."""

    NEXT = auto()
    BRANCH = auto()  # to the target if the variable `taken` is set
    JUMP = auto()  # to the target, or to the variable `next` if there is none
    CALL = auto()  # likewise; it pushes the variable `back`
    RETURN = auto()  # to the variable `next`
    END = auto()


class Translation(NamedTuple):
    codes: tuple[Code, ...]
    flow: Flow
    source: Place | None = None
    """Where in memory it takes a 32-bit word from: a jump table, perhaps."""


class UnsupportedError(Exception):
    """This form of the instruction has no exact translation."""


class Emitter:
    def __init__(self, name: str, prefixes: bytes, dialect: Dialect, at: int, end: int) -> None:
        self.name, self.prefixes, self.dialect = name, prefixes, dialect
        self.narrow = 0x66 in prefixes
        """It has the operand-size prefix, which the text does not always show."""
        self.at, self.end = at, end
        """Where the instruction lies. Only those registered as `placed` are told."""
        self.flow = Flow.NEXT
        self.source: Place | None = None
        self.pushed: int | None = None
        self.stack: StackUse | None = None
        self.moved = 0
        """Variables that were written only to rename the x87 registers."""
        self._codes: list[Code] = []
        self._statements: list[Statement] = []
        self._stores: list[Place] = []
        self._in_loop = False

    def let(self, name: str, value: str | int) -> str:
        self._statements.append(let(name, value))
        return name

    def do(self, effect: str) -> None:
        self._statements.append(do(effect))

    def extend(self, statements: tuple[Statement, ...]) -> None:
        self._statements += statements

    def finish(self) -> Translation:
        self._cut()
        return Translation(tuple(self._codes), self.flow, self.source)

    def _cut(self) -> None:
        if self._statements or self.stack:
            code = Code(*self._statements)
            code.changes = code.writes & SAVED & ~self.moved
            code.stores, code.pushed, code.stack = tuple(self._stores), self.pushed, self.stack
            self._codes.append(code)
            self._statements, self._stores, self.pushed, self.stack = [], [], None, None

    # Integer operands

    def read(self, source: Operand, bits: int = 32) -> str:
        """Without its sign extended. A number is cut to `bits`."""
        if source.kind == "number":
            return str(source.value & (1 << bits) - 1)
        if source.kind == "memory" and source.bits in (8, 16, 32):
            self.source = source.place
            return self.load(source.place, source.bits)
        if source.kind != "register":
            raise UnsupportedError
        value = f"(shr_u {source.name} 8)" if source.value else source.name
        return cut(value, source.bits)

    def write(self, target: Operand, value: str) -> None:
        if target.kind == "memory":
            return self.store(target.place, target.bits, value)
        if target.kind != "register":
            raise UnsupportedError
        if target.bits < 32:
            part = (1 << target.bits) - 1 << target.value
            value = f"(shl {value} 8)" if target.value else value
            value = f"(or (and {target.name} {~part}) (and {value} {part}))"
        self.let(target.name, value)
        return None

    # Memory

    def load(self, place: Place, bits: int, operation: str = "") -> str:
        self.reach(place, bits // 8, Protection.READ)
        return f"({operation or _LOADS[bits]} {_operand(place)})"

    def store(self, place: Place, bits: int, value: str, operation: str = "") -> None:
        """The place's registers must be as the instruction found them, except inside `repeat`."""
        self.reach(place, bits // 8, Protection.WRITE)
        self.do(f"({operation or _STORES[bits]} {_operand(place)} {value})")

    def will_modify(self, target: Operand) -> None:
        """The CPU reports any fault of a read-modify-write as a write's."""
        if self.dialect.careful and target.kind == "memory":
            self.reach(target.place, target.bits // 8, Protection.WRITE)

    def reach(self, place: Place, size: int, access: Protection) -> None:
        """What comes before any use of the guest's memory."""
        if access == Protection.WRITE:
            if self._in_loop:
                self.do(set_dirty(place))
            else:
                self._stores.append(place)
        last = Place(place.registers, place.displacement + size - 1)
        if self.dialect.careful:
            allowed = f"(and {_protection(place)} {access:d})"
            address = f"(select (and {last} -4096) {place} {allowed})"
            reason = Reason.WRITE if access == Protection.WRITE else Reason.READ
            self.fail_if(f"(eqz (and {allowed} {_protection(last)}))", reason, address)
        elif self.dialect.check_protection and place.registers != "esp":
            # With no branch: a page that forbids the access makes this load fall short.
            self.do(f"(drop (load8_u offset={DIRTY - access} {_protection(last)}))")

    def push(self, value: str | int, bits: int = 32) -> None:
        self.store(Place("esp", -bits // 8), bits, f"{value}")
        self.move_stack(bits // 8)

    def pop(self, name: str, bits: int = 32) -> str:
        self.let(name, self.load(Place("esp"), bits))
        self.move_stack(-bits // 8)
        return name

    def move_stack(self, down: int) -> None:
        self.let("esp", f"(sub esp {down})")
        self.pushed = (self.pushed or 0) + down

    # Control

    @contextmanager
    def repeat(self, condition: str) -> Iterator[None]:
        """A loop around what is emitted inside, which may leave it by `(br_if $done ...)`."""
        outer, self._statements, self._in_loop = self._statements, [], True
        yield
        opening = do(f"block $done loop $again (br_if $done (eqz {condition}))")
        inner = (opening, *self._statements, do("(br $again) end end"))
        reads = writes = 0
        for each in inner:
            reads, writes = reads | each.reads, writes | each.writes
        text = "\n".join(each.text for each in inner)
        self._statements = [*outer, Statement(text, reads, writes, 0, True)]
        self._in_loop = False

    def spill(self) -> None:
        self._cut()
        self._codes.append(SPILL)

    @contextmanager
    def in_state(self) -> Iterator[None]:
        """What is emitted inside works on the state, and not on the variables."""
        self.spill()
        yield
        self._cut()
        self._codes.append(RELOAD)

    def fail_if(self, condition: str, reason: Reason, detail: str | int = 0) -> None:
        self.do(fail_if(condition, reason, detail, self.dialect.careful))

    def stop(self, reason: Reason, detail: int = 0) -> None:
        self.spill()
        self.do(leave(self.at, reason, detail))
        self.flow = Flow.END


def cut(value: str, bits: int) -> str:
    return value if bits == 32 else f"(and {value} {(1 << bits) - 1})"


def signed(value: str, bits: int) -> str:
    return value if bits == 32 else f"(extend{bits}_s {value})"


def bit(value: str, index: int | str) -> str:
    return f"(and (shr_u {value} {index}) 1)"


def rarely(condition: str, rare: str, usual: str, kind: str) -> str:
    """One of two values, of which only that one is computed. It must be all of a `let`."""
    return f"{condition} {RARELY} if (result {kind}) {rare} else {usual} end"


def set_dirty(place: Place) -> str:
    return f"(store8 offset={DIRTY} (shr_u {place} 12) 1)"


def fail_if(condition: str, reason: Reason, detail: str | int, careful: bool) -> str:
    """A trap. If the code is not careful, the engine repeats the run with code that is."""
    notes = f"{poke('reason', reason)} {poke('detail', detail)}" if careful else ""
    return f"{condition} {RARELY} if {notes} unreachable end"


def leave(at: int, reason: Reason, detail: int = 0) -> str:
    """End the run. No caller expects a return to 0, so each returns in its turn."""
    why = f"(i64.store offset={offset('reason')} 0 {detail << 32 | reason}L)"  # and `detail`
    return f"{poke('eip', at)} {why} (set $next 0) (br $elsewhere)"


def _protection(place: Place) -> str:
    return f"(load8_u offset={PROTECTION} (shr_u {place} 12))"


def _operand(place: Place) -> str:
    # An offset does not wrap round as x86's sum does, but such a sum would fault in any case.
    if place.registers and abs(place.displacement) < LOWEST_ADDRESS:
        return f"guest offset={GUEST + place.displacement} {place.registers}"
    return f"guest offset={GUEST} {place}"


Handler = Callable[..., None]
HANDLERS: dict[str, Handler] = {}
PLACED: set[str] = set()


def translates(*names: str, placed: bool = False) -> Callable[[Handler], Handler]:
    """Register `handler(out, *operands)`. A `placed` one may use `out.at` and `out.end`."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        PLACED.update(names if placed else ())
        return handler

    return register
