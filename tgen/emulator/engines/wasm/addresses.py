"""Guest addresses and linear ones, as expressions. layout.py says how the two are related.

In 64-bit code each register has a view that holds its linear address, so the table is read once for
all accesses near it. The variable `sp` holds only that, and RSP itself is worked out when read.
"""

from typing import NamedTuple

from tgen import limits
from tgen.emulator.engines.wasm import state
from tgen.emulator.engines.wasm.layout import ADDRESS_BITS, WILD, WINDOW_BITS, Layout
from tgen.emulator.engines.wasm.state import number, peek, poke
from tgen.emulator.memory.regions import LOWEST_ADDRESS

SPARE = "(local.get $spare)"
"""An i64 that every function has, for use within one statement."""


class EffectiveAddress(NamedTuple):
    """A guest address: base + (index << shift) + displacement."""

    base: str = ""
    """A register."""
    displacement: int = 0
    index: str = ""  # type: ignore[assignment]  # the field's own word, though tuples have it
    """An expression as wide as the guest's addresses."""
    shift: int = 0

    def plus(self, distance: int) -> "EffectiveAddress":
        return EffectiveAddress(self.base, self.displacement + distance, self.index, self.shift)

    def value(self, layout: Layout) -> str:
        bits, total = layout.bits, self.base and register(self.base, layout)
        terms = [scaled(self.index, self.shift, bits)] if self.index else []
        if self.displacement or not (total or terms):
            terms.append(number(self.displacement, bits))
        for term in terms:
            total = f"(i{bits}.add {total} {term})" if total else term
        return total


class Linear(NamedTuple):
    """A linear address: an expression and a constant."""

    registers: str
    displacement: int
    bits: int

    def __str__(self) -> str:
        constant = number(self.displacement, self.bits)
        if self.registers and self.displacement:
            return f"(i{self.bits}.add {self.registers} {constant})"
        return self.registers or constant

    def plus(self, distance: int) -> "Linear":
        return Linear(self.registers, self.displacement + distance, self.bits)

    @property
    def page(self) -> str:
        if self.bits == 32:
            return f"(i32.shr_u {self} 12I)"
        # `sp` can step past the end, and a page is marked before the store that then traps.
        inside = f"(i64.rem_u {self} {limits.WASM_ADDRESS_BYTES}L)"
        return f"(i32.wrap_i64 (i64.shr_u {inside} 12L))"

    def operands(self, lane: str = "", *, exactly: bool = False) -> str:
        """Of a load or a store. An offset does not wrap round as x86's sum does, but then traps."""
        start = "guest" if self.bits == 32 else "guest $far"
        if self.registers and abs(self.displacement) < LOWEST_ADDRESS and not exactly:
            return f"{start} offset={state.GUEST + self.displacement} {lane} {self.registers}"
        return f"{start} offset={state.GUEST} {lane} {self}"


def scaled(index: str, shift: int, bits: int) -> str:
    return f"(i{bits}.shl {index} {number(shift, bits)})" if shift else index


def resized(value: str, bits: int, wanted: int) -> str:
    """From an i32 to an i64 with zeros, or back."""
    if (bits == 64) == (wanted == 64):
        return value
    return f"(i32.wrap_i64 {value})" if bits == 64 else f"(i64.extend_i32_u {value})"


def register(name: str, layout: Layout) -> str:
    """The value of a whole register."""
    if name != "sp" or layout.bits == 32:
        return name
    return f"(i64.add {resized('sp', layout.linear_bits, 64)} {peek('stack_base', 64)})"


def view(name: str, layout: Layout) -> str:
    """The variable that holds a register's linear address."""
    return name if name == "sp" or layout.bits == 32 else f"{name}_linear"


def linear(address: str, layout: Layout) -> str:
    """It cannot trap. The bits above `ADDRESS_BITS` outlast the difference, which makes it wild."""
    if layout.bits == 32:
        return address
    entries = (8 << ADDRESS_BITS - WINDOW_BITS) - 8
    entry = f"(i32.and (i32.wrap_i64 (i64.shr_u {SPARE} {WINDOW_BITS - 3}L)) {entries}I)"
    moved = f"(i64.sub (local.tee $spare {address}) (i64.load offset={state.WINDOWS} {entry}))"
    inside = resized(f"(local.tee $spare {moved})", 64, layout.linear_bits)
    fits = f"(i64.lt_u {SPARE} {layout.size}L)"
    return f"(select {inside} {number(WILD, layout.linear_bits)} {fits})"


def stack_base(pointer: str, layout: Layout) -> str:
    """What must follow when `sp` was set to the linear address of `pointer`."""
    if layout.bits == 32:
        return ""
    return poke("stack_base", f"(i64.sub {pointer} {resized('sp', layout.linear_bits, 64)})", 64)


def flipped(address: str, bits: int) -> str:
    """A return address as it passes between functions while MXCSR is unusual, or back again."""
    return f"(i{bits}.xor {address} {resized(peek('soft'), 32, bits)})"


def function_at(address: int | str, layout: Layout, *, may_be_soft: bool) -> str:
    """The table index of the function at a guest address. Index 0 asks the host for it."""
    if isinstance(address, int):
        page = f"{8 * (layout.linear(address) >> 12)}I"
    else:
        page = f"(i32.shl {Linear(linear(address, layout), 0, layout.linear_bits).page} 3I)"
    if may_be_soft:
        page = f"(i32.or {page} (i32.shr_u {peek('soft')} 29I))"
    leaf = f"(i32.load offset={state.DIRECTORY} {page})"
    if isinstance(address, int):
        return f"(i32.load offset={state.LEAVES + 4 * (address & 4095)} {leaf})"
    byte = f"(i32.shl (i32.and {resized(address, layout.bits, 32)} 4095I) 2I)"
    return f"(i32.load offset={state.LEAVES} (i32.add {leaf} {byte}))"
