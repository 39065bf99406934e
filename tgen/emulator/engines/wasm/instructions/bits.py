"""Shifts, rotations, and the instructions that test, find and count bits."""

from tgen.emulator.engines.wasm.addresses import resized, scaled
from tgen.emulator.engines.wasm.decoder import Operand
from tgen.emulator.engines.wasm.emitter import (
    Emitter,
    UnsupportedError,
    bit,
    cut,
    signed,
    translates,
)
from tgen.emulator.engines.wasm.instructions import flags
from tgen.emulator.engines.wasm.state import number

_BIT_CHANGES = {"bts": "(or a t)", "btr": "(and a (xor t -1))", "btc": "(xor a t)"}


def _begin_shift(out: Emitter, target: Operand, count: Operand) -> str:
    """Fills `a` and `n`. Gives the condition on which flags change: a count of 0 leaves them."""
    most = 63 if out.size(target.bits) == 64 else 31
    out.will_modify(target)
    out.let("a", out.read(target))
    if count.kind == "number":
        out.let("n", count.value & most)
        return "" if count.value & most else "0I"
    out.let("n", f"(and {resized('cx', out.bits, target.bits)} {most})")
    return "(to_i32 n)"


@translates("shl", "sal", "shr", "sar")
def _shift(out: Emitter, target: Operand, count: Operand) -> None:
    when, bits = _begin_shift(out, target, count), target.bits
    if out.name in ("shl", "sal"):
        value, carry = "(shl a n)", bit("(shl a (sub n 1))", bits - 1)
    else:
        shifted = "shr_u a" if out.name == "shr" else f"shr_s {signed('a', bits)}"
        value, carry = f"({shifted} n)", f"(to_i32 (and ({shifted} (sub n 1)) 1))"
    out.write(target, out.let("r", cut(value, bits)))
    out.extend(flags.result(bits, carry, _sign_changed(bits), when=when))


def _sign_changed(bits: int) -> str:
    return bit("(xor a r)", bits - 1)


@translates("shld", "shrd")
def _double_shift(out: Emitter, target: Operand, source: Operand, count: Operand) -> None:
    when, bits = _begin_shift(out, target, count), target.bits
    out.let("b", out.read(source))
    if out.name == "shld":
        value, carry = f"(or (shl a n) (shr_u b (sub {bits} n)))", bit("a", f"(sub {bits} n)")
    else:
        value, carry = f"(or (shr_u a n) (shl b (sub {bits} n)))", bit("a", "(sub n 1)")
    out.write(target, out.let("r", cut(f"(select {value} a (to_i32 n))", bits)))
    out.extend(flags.result(bits, carry, _sign_changed(bits), when=when))


@translates("rol", "ror")
def _rotate(out: Emitter, target: Operand, count: Operand) -> None:
    when, bits = _begin_shift(out, target, count), target.bits
    repeated = {8: "(mul a 0x01010101)", 16: "(mul a 0x10001)"}.get(bits, "a")
    out.write(target, out.let("r", cut(f"(rot{out.name[2]} {repeated} n)", bits)))
    carry = bit("r", 0 if out.name == "rol" else bits - 1)
    out.extend(flags.only(when, bits, cf=carry, of=_sign_changed(bits)))


@translates("rcl", "rcr")
def _rotate_through_carry(out: Emitter, target: Operand, count: Operand) -> None:
    when, bits = _begin_shift(out, target, count), target.bits
    for name, value in (("r", "a"), ("t", "n"), ("carry", "cf")):
        out.let(name, value)
    with out.repeat("(to_i32 t)"):
        out.let("b", "(from_i32 carry)")
        if out.name == "rcl":
            out.let("carry", bit("r", bits - 1))
            out.let("r", cut("(or (shl r 1) b)", bits))
        else:
            out.let("carry", bit("r", 0))
            out.let("r", f"(or (shr_u r 1) (shl b {bits - 1}))")
        out.let("t", "(sub t 1)")
    out.write(target, "r")
    out.extend(flags.only(when, bits, cf="carry", of=_sign_changed(bits)))


@translates("bt", *_BIT_CHANGES)
def _test_bit(out: Emitter, target: Operand, index: Operand) -> None:
    bits = out.size(target.bits)
    if target.kind == "memory" and index.kind == "register":  # it may reach far beyond the operand
        place, value = target.place, signed(out.read(index), bits)
        value = f"(i64.extend_i32_s {value})" if bits < out.bits == 64 else value
        step = f"(i{out.bits}.shr_s {value} {number(3, out.bits)})"
        step = f"(i{out.bits}.and {step} {number(-bits // 8, out.bits)})"
        if place.index:
            step = f"(i{out.bits}.add {step} {scaled(place.index, place.shift, out.bits)})"
        target = target._replace(place=place._replace(index=step, shift=0))
    if out.name != "bt":
        out.will_modify(target)
    out.let("a", out.read(target))
    out.let("t", f"(shl 1 (and {out.read(index, bits)} {bits - 1}))")
    if out.name != "bt":
        out.write(target, _BIT_CHANGES[out.name])
    out.extend(flags.only("", bits, cf="(ne (and a t) 0)"))


@translates("bsf", "bsr")
def _find_bit(out: Emitter, target: Operand, source: Operand) -> None:
    bits = out.size(target.bits)
    out.let("r", out.read(source))
    index = "(ctz r)" if out.name == "bsf" else f"(xor (clz r) {max(bits, 32) - 1})"
    out.write(target, index, when="(ne r 0)")
    out.extend(flags.logic(bits))


@translates("tzcnt", "lzcnt", "popcnt")
def _count_bits(out: Emitter, target: Operand, source: Operand) -> None:
    bits = out.size(target.bits)
    out.let("a", out.read(source))
    count = {
        "tzcnt": "(ctz a)" if bits > 16 else "(ctz (or a 0x10000))",
        "lzcnt": "(clz a)" if bits > 16 else "(sub (clz a) 16)",
        "popcnt": "(popcnt a)",
    }[out.name]
    out.write(target, out.let("r", count))
    carry = "0I" if out.name == "popcnt" else "(eqz a)"
    out.extend(flags.cleared_but(bits, cf=carry, zf="(eqz r)"))


@translates("bswap", "movbe")
def _swap_bytes(out: Emitter, target: Operand, source: Operand | None = None) -> None:
    bits = out.size(max(target.bits, (source or target).bits))  # Capstone may get memory's wrong
    if source is None and bits == 16:
        raise UnsupportedError  # undefined
    out.let("a", out.read((source or target)._replace(bits=bits)))
    for step in (8, 16, 32)[: bits.bit_length() - 4]:  # bytes, then pairs of them, and so on
        low = ((1 << bits) - 1) // ((1 << step) + 1)
        out.let("a", f"(or (shl (and a {low}) {step}) (and (shr_u a {step}) {low}))")
    out.write(target._replace(bits=bits), "a")


@translates("crc32")
def _checksum(out: Emitter, target: Operand, source: Operand) -> None:
    target = target._replace(bits=32)
    out.let("q1", resized(out.read(source), source.bits, 64))
    total = f"(call $crc32 {out.read(target)} (wrap_i64 q1) {min(source.bits, 32)})"
    if source.bits == 64:
        total = f"(call $crc32 {total} (wrap_i64 (i64.shr_u q1 32L)) 32)"
    out.write(target, total)
