"""What the translation of one instruction is written with: operands, memory, and ways out."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import NamedTuple

from tgen.emulator.engines.wasm import addresses
from tgen.emulator.engines.wasm.addresses import EffectiveAddress, Linear, resized
from tgen.emulator.engines.wasm.code import RARELY, SAVED, Code, StackUse, Statement, do, let
from tgen.emulator.engines.wasm.decoder import Instruction, Operand
from tgen.emulator.engines.wasm.layout import SMALL_INDEX, Layout
from tgen.emulator.engines.wasm.state import DIRTY, PROTECTION, Dialect, Reason, number, poke
from tgen.emulator.memory.regions import LOWEST_ADDRESS, Protection

SPILL = Code()
"""Stands for saving to the state whichever variables differ from it."""
SPILL_BUT_FLAGS = Code()
"""The same before code that sets the flags without reading them."""
RELOAD = Code()
"""Stands for loading every variable from the state."""

_LOADS = {8: "i32.load8_u", 16: "i32.load16_u", 32: "i32.load", 64: "i64.load", 128: "v128.load"}
_STORES = {8: "i32.store8", 16: "i32.store16", 32: "i32.store", 64: "i64.store", 128: "v128.store"}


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


class UnsupportedError(Exception):
    """This form of the instruction has no exact translation."""


class Emitter:
    def __init__(self, instruction: Instruction, dialect: Dialect, at: int) -> None:
        self.name, _, self.prefixes, size, self.mask = instruction
        self.dialect, self.layout, self.bits = dialect, dialect.layout, dialect.layout.bits
        self.narrow = 0x66 in self.prefixes
        """It has the operand-size prefix, which its operands do not always show."""
        self.at, self.end = at, at + size
        """Where the instruction lies. Only those registered as `placed` are told."""
        self.flow = Flow.NEXT
        self.pushed: int | None = None
        self.stack: StackUse | None = None
        self.moved = 0
        """Variables that were written, but need not be saved for that."""
        self._codes: list[Code] = []
        self._statements: list[Statement] = []
        self._stores: list[Linear] = []
        self._found: dict[EffectiveAddress, str] = {}
        self._wide = self._is_nested = False

    def size(self, bits: int) -> int:
        """Make what follows wide, as code.py has it, if it works on 64 bits."""
        self._wide = bits == 64
        return bits

    def let(self, name: str, value: str | int) -> str:
        self._statements.append(let(name, value, self._wide))
        return name

    def do(self, effect: str) -> None:
        self._statements.append(do(effect, self._wide))

    def extend(self, statements: tuple[Statement, ...]) -> None:
        self._statements += statements

    def finish(self) -> Translation:
        self._cut()
        return Translation(tuple(self._codes), self.flow)

    def _cut(self) -> None:
        if self._statements or self.stack:
            code = Code(*self._statements)
            code.changes = code.writes & SAVED & ~self.moved
            code.stores, code.pushed, code.stack = tuple(self._stores), self.pushed, self.stack
            self._codes.append(code)
            self._statements, self._stores, self.pushed, self.stack = [], [], None, None

    # Integer operands: an i64 if they have 64 bits, and else an i32

    def read(self, source: Operand, bits: int = 32) -> str:
        """Without its sign extended. A number is cut to `bits`."""
        if source.kind == "number":
            return number(source.value & (1 << bits) - 1, bits)
        if source.kind == "memory" and source.bits in (8, 16, 32, 64):
            return self.load(source.place, source.bits)
        if source.kind != "register":
            raise UnsupportedError
        value = resized(self.whole(source.name), self.bits, source.bits)
        return cut(f"(i32.shr_u {value} 8I)" if source.value else value, source.bits)

    def write(self, target: Operand, value: str, when: str = "") -> None:
        """Unless `when` holds, if it is given, a register keeps even its upper half."""
        if target.kind == "memory":
            return self.store(target.place, target.bits, value)
        if target.kind != "register":
            raise UnsupportedError
        bits, old = self.bits, self.whole(target.name)
        if target.bits < 32:
            part = cut(value, target.bits)
            part = resized(f"(i32.shl {part} 8I)" if target.value else part, 32, bits)
            rest = number(~((1 << target.bits) - 1 << target.value), bits)
            value = f"(i{bits}.or (i{bits}.and {old} {rest}) {part})"
        else:
            value = resized(value, target.bits, bits)
        return self.set(target.name, f"(select {value} {old} {when})" if when else value)

    def whole(self, name: str) -> str:
        return addresses.register(name, self.layout)

    def set(self, name: str, value: str) -> None:
        """A whole register."""
        if self.bits == 32:
            self.let(name, value)
        elif name != "sp":
            self.let(name, value)
            self._statements.append(find(name, self.layout.linear_bits))
        else:
            self.let("sp", addresses.linear(self.let("q3", value), self.layout))
            self.do(addresses.stack_base("q3", self.layout))

    def advance(self, name: str, distance: int) -> None:
        self.set(name, EffectiveAddress(name, distance).value(self.layout))

    # Memory

    def load(self, place: EffectiveAddress, bits: int, operation: str = "") -> str:
        where = self.reach(place, bits // 8, Protection.READ)
        return f"({operation or _LOADS[bits]} {where.operands(exactly=self.dialect.careful)})"

    def store(self, place: EffectiveAddress, bits: int, value: str, operation: str = "") -> None:
        """The place's registers must be as the instruction found them, except inside `repeat`."""
        where = self.reach(place, bits // 8, Protection.WRITE)
        operands = where.operands(exactly=self.dialect.careful)
        self.do(f"({operation or _STORES[bits]} {operands} {value})")

    def will_modify(self, target: Operand) -> None:
        """The CPU reports any fault of a read-modify-write as a write's."""
        if self.dialect.careful and target.kind == "memory":
            self.reach(target.place, target.bits // 8, Protection.WRITE)

    def reach(self, place: EffectiveAddress, size: int, access: Protection) -> Linear:
        """What comes before any use of the guest's memory."""
        first = self._linear(place)
        if access is Protection.WRITE:
            if self._is_nested or self.dialect.careful or first.registers.startswith("at"):
                self.do(set_dirty(first))
            else:
                self._stores.append(first)
        if self.dialect.careful:
            allowed = f"(i32.and {_protection(first)} {access:d}I)"
            page = f"{place.plus(size - 1).value(self.layout)} {number(-4096, self.bits)}"
            address = f"(select (i{self.bits}.and {page}) {place.value(self.layout)} {allowed})"
            forbidden = f"(i32.eqz (i32.and {allowed} {_protection(first.plus(size - 1))}))"
            reason = Reason.WRITE if access is Protection.WRITE else Reason.READ
            self.fail_if(forbidden, reason, resized(address, self.bits, 64))
        elif self.dialect.check_protection and first.registers != "sp":
            # With no branch: a page that forbids the access makes this load fall short.
            allowed = _protection(first.plus(size - 1))
            self.do(f"(drop (i32.load8_u offset={DIRTY - access} {allowed}))")
        return first

    def _linear(self, place: EffectiveAddress) -> Linear:
        base, displacement, index, shift = place
        layout, bits = self.layout, self.layout.linear_bits
        if not (base or index):
            return Linear("", layout.linear(displacement), bits)
        if layout.bits == 32:
            registers = EffectiveAddress(base, 0, index, shift).value(layout) if index else base
            return Linear(registers, (displacement + (1 << 31)) % (1 << 32) - (1 << 31), bits)
        is_near = abs(displacement) < LOWEST_ADDRESS and not self.dialect.careful
        if is_near and not index:
            return Linear(addresses.view(base, layout), displacement, bits)
        offset = displacement if is_near else 0
        if (place := place.plus(-offset)) not in self._found or self._is_nested:
            value = addresses.linear(place.value(layout), layout)
            if is_near and base:
                step = addresses.scaled(resized(index, 64, bits), shift, bits)
                quickly = f"(i{bits}.add {addresses.view(base, layout)} {step})"
                value = rarely(f"(i64.ge_u {index} {SMALL_INDEX}L)", value, quickly, f"i{bits}")
            self.let(self._found.setdefault(place, f"at{len(self._found) % 4}"), value)
        return Linear(self._found[place], offset, bits)

    def push(self, value: str, bits: int) -> None:
        self.store(EffectiveAddress("sp", -bits // 8), bits, value)
        self.move_stack(bits // 8)

    def move_stack(self, down: int) -> None:
        """By less than `LOWEST_ADDRESS`, if the guest has 64 bits."""
        self.let("sp", str(Linear("sp", -down, self.layout.linear_bits)))
        self.pushed = (self.pushed or 0) + down

    # Control

    @contextmanager
    def repeat(self, condition: str) -> Iterator[None]:
        """A loop around what is emitted inside, which may leave it by `(br_if $done ...)`."""
        opening = f"block $done loop $again (br_if $done (i32.eqz {condition}))"
        with self._nested(opening, "(br $again) end end"):
            yield

    @contextmanager
    def only_if(self, condition: str) -> Iterator[None]:
        with self._nested(f"{condition} if", "end"):
            yield

    @contextmanager
    def _nested(self, opening: str, closing: str) -> Iterator[None]:
        outer, was_nested = self._statements, self._is_nested
        self._statements, self._is_nested = [do(opening, self._wide)], True
        yield
        self.do(closing)
        reads = writes = 0
        for each in self._statements:
            reads, writes = reads | each.reads, writes | each.writes
        text = "\n".join(each.text for each in self._statements)
        self._statements = [*outer, Statement(text, reads, writes, 0, True)]
        self._is_nested, self._found = was_nested, {}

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
        self.do(leave(self.at, reason, detail, self.bits))
        self.flow = Flow.END


@functools.cache
def find(name: str, linear_bits: int) -> Statement:
    """Sets the view of a 64-bit register."""
    return let(f"{name}_linear", addresses.linear(name, Layout(64, linear_bits)))


def cut(value: str, bits: int) -> str:
    return value if bits >= 32 else f"(i32.and {value} {(1 << bits) - 1}I)"


def signed(value: str, bits: int) -> str:
    return value if bits >= 32 else f"(i32.extend{bits}_s {value})"


def bit(value: str, index: int | str) -> str:
    """An i32."""
    return f"(i32.and (to_i32 (shr_u {value} {index})) 1I)"


def rarely(condition: str, rare: str, usual: str, kind: str) -> str:
    """One of two values, of which only that one is computed. It must be all of a `let`."""
    return f"{condition} {RARELY} if (result {kind}) {rare} else {usual} end"


def set_dirty(where: Linear) -> str:
    return f"(i32.store8 offset={DIRTY} {where.page} 1I)"


def fail_if(condition: str, reason: Reason, detail: str | int, careful: bool) -> str:
    """A trap. If the code is not careful, the engine repeats the run with code that is."""
    notes = f"{poke('reason', reason)} {poke('detail', detail, 64)}" if careful else ""
    return f"{condition} {RARELY} if {notes} unreachable end"


def note_stop(at: int, reason: Reason, detail: int) -> str:
    return f"{poke('ip', at, 64)} {poke('reason', reason)} {poke('detail', detail, 64)}"


def leave(at: int, reason: Reason, detail: int, bits: int) -> str:
    """End the run. No caller expects a return to 0, so each returns in its turn."""
    return f"{note_stop(at, reason, detail)} (set $next {number(0, bits)}) (br $elsewhere)"


def _protection(where: Linear) -> str:
    return f"(i32.load8_u offset={PROTECTION} {where.page})"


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
