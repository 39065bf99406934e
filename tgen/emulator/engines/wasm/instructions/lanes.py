"""AVX's and AVX-512's operands, 16 bytes at a time.

The low two lanes of the first 16 registers are variables, and all else stays in the state.
"""

from collections.abc import Callable, Sequence

from tgen.emulator.engines.wasm.addresses import EffectiveAddress, resized
from tgen.emulator.engines.wasm.code import BIT, ZEROS
from tgen.emulator.engines.wasm.decoder import Operand
from tgen.emulator.engines.wasm.emitter import Emitter, UnsupportedError
from tgen.emulator.engines.wasm.instructions import vectors
from tgen.emulator.engines.wasm.instructions.vectors import INTEGERS, place_of, shuffle
from tgen.emulator.engines.wasm.state import SCRATCH, peek, vector_slot
from tgen.emulator.memory.regions import PAGE

XA, XB = (Operand("xmm", 128, name) for name in ("xa", "xb"))
"""Temporaries that SSE's handlers take for registers."""
_VARIABLES = 16
_SCALAR_STORES = {1: "store8", 2: "store16", 4: "store", 8: "i64.store"}
_SCALAR_LOADS = {1: "load8_u", 2: "load16_u", 4: "load", 8: "i64.load"}

ELEMENTS: dict[str, int] = {}
"""The bytes that a bit of AVX-512's mask stands for, in each instruction that may have one."""


def count(operand: Operand) -> int:
    return max(operand.bits // 128, 1)


def read(out: Emitter, source: Operand, lane: int) -> str:
    if source.kind == "memory":
        if source.name:  # see `fetched`
            return f"(v128.load offset={SCRATCH + 16 * lane} 0)"
        return out.load(source.place.plus(16 * lane), 128)
    if source.kind != "xmm":
        raise UnsupportedError
    stored = f"(v128.load {vector_slot(source.value, lane)})"
    if source.value >= _VARIABLES:
        return stored
    if lane < 2:
        return f"{'xy'[lane]}mm{source.value}"
    return f"(select {stored} {ZEROS} (and uppers {0x1_0000 << source.value}))"


def part(out: Emitter, source: Operand, lane: int, spare: Operand = XB) -> Operand:
    """One lane as an operand for SSE's handlers, in `spare` if need be."""
    if source.kind == "memory" and not source.name:
        return source._replace(bits=min(source.bits, 128), place=source.place.plus(16 * lane))
    if source.kind not in ("xmm", "memory"):
        return source
    if source.kind == "xmm" and not lane and source.value < _VARIABLES:
        return source._replace(bits=128)
    vectors.write(out, spare, read(out, source, lane))
    return spare


def write(out: Emitter, target: Operand, values: Sequence[str]) -> None:
    """The lanes above become zeros. No value may depend on the target."""
    if out.mask and out.mask.register:
        values = _masked(out, target, values)
    if target.kind == "memory":
        for lane, value in enumerate(values):
            out.store(target.place.plus(16 * lane), 128, value)
    elif target.kind != "xmm":
        raise UnsupportedError
    elif target.value >= _VARIABLES:
        for lane, value in enumerate([*values, ZEROS, ZEROS, ZEROS][:4]):
            out.do(f"(v128.store {vector_slot(target.value, lane)} {value})")
    else:
        vectors.write(out, target, values[0])
        set_upper_lanes(out, target.value, values[1:])


def write_results(out: Emitter, target: Operand, lanes: int, result: Callable[[int], str]) -> None:
    """All are computed before the target changes."""
    write(out, target, [out.let(f"lane{lane}", result(lane)) for lane in range(lanes)])


def set_upper_lanes(out: Emitter, register: int, values: Sequence[str] = ()) -> None:
    """Zeros are noted in `uppers`, and so need not be saved."""
    out.let(name := f"ymm{register}", values[0] if values else ZEROS)
    out.moved |= 0 if values else BIT[name]
    for lane, value in enumerate(values[1:], 2):
        out.do(f"(v128.store {vector_slot(register, lane)} {value})")
    kept = f"(and uppers {~(0x1_0001 << register) & 0xFFFF_FFFF})"
    used = (0x1_0001 if len(values) > 1 else len(values)) << register
    out.let("uppers", f"(or {kept} {used})" if used else kept)


def to_scratch(out: Emitter, values: Sequence[str], start: int = 0) -> None:
    for lane, value in enumerate(values):
        out.do(f"(v128.store offset={SCRATCH + start + 16 * lane} 0 {value})")


def signs(out: Emitter, source: Operand, size: int) -> str:
    """An i64 with a bit for each element."""
    return joined([read(out, source, lane) for lane in range(count(source))], size)


def joined(values: Sequence[str], size: int) -> str:
    """The same, from lanes."""
    total = ""
    for lane, value in enumerate(values):
        bits = (
            f"(i64.shl (i64.extend_i32_u ({INTEGERS[size]}.bitmask {value})) {lane * 16 // size}L)"
        )
        total = f"(i64.or {total} {bits})" if total else bits
    return total


def move_chosen(
    out: Emitter, size: int, where: Callable[[str], EffectiveAddress], *, stores: bool
) -> None:
    """Between memory and the scratch area, the elements whose bits `q1` has. No other can fault.

    `where` gives the place of the element whose number an i32 holds.
    """
    slot = f"offset={SCRATCH} (mul n {size})"
    with out.repeat("(i64.ne q1 0L)"):
        place = where(out.let("n", "(wrap_i64 (i64.ctz q1))"))
        if stores:
            out.store(place, 8 * size, f"({_SCALAR_LOADS[size]} {slot})")
        else:
            out.do(f"({_SCALAR_STORES[size]} {slot} {out.load(place, 8 * size)})")
        out.let("q1", "(i64.and q1 (i64.sub q1 1L))")


def in_a_row(out: Emitter, operand: Operand, size: int) -> Callable[[str], EffectiveAddress]:
    start = place_of(operand).value(out.layout)
    step = "(mul {} " + f"{size})"
    return lambda n: EffectiveAddress(
        index=f"(i{out.bits}.add {start} {resized(step.format(n), 32, out.bits)})"
    )


def mask_of(out: Emitter, bits: int) -> str:
    """AVX-512's mask, for a vector of so many bits."""
    every = f"{(1 << bits // 8 // element_size(out)) - 1}L"
    return (
        f"(i64.and {peek(out.mask.register, 64)} {every})"
        if out.mask and out.mask.register
        else every
    )


def element_size(out: Emitter) -> int:
    if out.name not in ELEMENTS:
        raise UnsupportedError
    return ELEMENTS[out.name]


def fetched(out: Emitter, source: Operand) -> Operand:
    """Under a mask, memory is first copied to the scratch area, as far as it may be read."""
    if source.kind != "memory" or not (out.mask and out.mask.register):
        return source
    size, lanes = element_size(out), range(count(source))
    out.let("q1", mask_of(out, source.bits))
    start = f"(and {resized(source.place.value(out.layout), out.bits, 32)} {PAGE - 1})"
    with out.only_if(f"(and (i64.ne q1 0L) (le_u {start} {PAGE - source.bits // 8}))"):
        for lane in lanes:
            to_scratch(out, [read(out, source, lane)], 16 * lane)
        out.let("q1", "0L")
    move_chosen(out, size, in_a_row(out, source, size), stores=False)
    return source._replace(name="scratch")


def spread(bits: str, size: int) -> str:
    """A lane whose elements are all ones where an i32 has their bits."""
    places = [1 << element % 8 for element in range(16 // size)]
    own = f"(v128.const {INTEGERS[size]} {' '.join(f'#{each}' for each in places)})"
    copies = shuffle(1, (byte // size // 8 for byte in range(16)), f"(i32x4.splat {bits})")
    return f"({INTEGERS[size]}.ne (v128.and {copies} {own}) {ZEROS})"


def _masked(out: Emitter, target: Operand, values: Sequence[str]) -> list[str]:
    """What is left to write."""
    assert out.mask
    size = element_size(out)
    out.let("q1", mask_of(out, target.bits))
    if target.kind == "memory":
        to_scratch(out, values)
        move_chosen(out, size, in_a_row(out, target, size), stores=True)
        return []
    merged = []
    for lane, value in enumerate(values):
        chosen = spread(out.let("t", f"(wrap_i64 (i64.shr_u q1 {lane * 16 // size}L))"), size)
        old = ZEROS if out.mask.zeroes else read(out, target, lane)
        merged.append(out.let(f"lane{lane}", f"(v128.bitselect {value} {old} {chosen})"))
    return merged
